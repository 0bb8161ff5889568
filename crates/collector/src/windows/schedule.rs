//! Timed windows.

use journal::settings::Period;

/// Whether collection is on `elapsed_ns` after the origin, and when that can change next.
pub(super) fn at(periods: &[Period], elapsed_ns: u64) -> (bool, u64) {
    let mut start_ns = 0_u64;
    for period in periods {
        let length_ns = period.delay_ns.saturating_add(period.duration_ns).max(1);
        let round = (elapsed_ns - start_ns) / length_ns;
        if period.repeats == 0 || round < period.repeats {
            let round_ns = start_ns + round * length_ns;
            let opens_ns = round_ns.saturating_add(period.delay_ns);
            let on = elapsed_ns >= opens_ns;
            return (on, if on { round_ns.saturating_add(length_ns) } else { opens_ns });
        }
        start_ns += period.repeats * length_ns;
    }
    (periods.is_empty(), u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_repeat_and_follow_each_other() {
        let periods = [
            Period { delay_ns: 10, duration_ns: 5, repeats: 2 },
            Period { delay_ns: 1, duration_ns: 2, repeats: 1 },
        ];
        let answers = [0, 10, 15, 29, 30, 31, 33].map(|time| at(&periods, time));
        let (on, off) = (true, false);
        let expected =
            [(off, 10), (on, 15), (off, 25), (on, 30), (off, 31), (on, 33), (off, u64::MAX)];
        assert_eq!(answers, expected);
    }

    #[test]
    fn an_open_ended_period_never_closes() {
        let periods = [Period { delay_ns: 10, duration_ns: u64::MAX, repeats: 1 }];
        assert_eq!(at(&periods, 1 << 60), (true, u64::MAX));
    }
}
