//! Spaces windows so that they slow the program by no more than a share of its time.
//!
//! The program earns credit as it works, and each record and each switch is charged to that. A
//! window opens when no debt is left, and closes once it holds some whole steps and the credit is
//! spent. So where tracing is cheap enough, it stays open.

use super::repetition::Repetition;

/// The rest is for what cannot be charged, such as what CUPTI leaves behind in the driver.
const SPENT_SHARE: f64 = 0.6;
/// Above what a record of a kernel or a call was measured to take in PyTorch, where caches are cold.
const RECORD_NS: f64 = 4000.0;
/// An hour of cheap tracing must not pay for a minute of dear tracing.
const MOST_CREDIT_NS: f64 = 20e6;
/// A program that uses no CPU may be idle, or may be waiting for its GPU.
const LEAST_BUSY_SHARE: f64 = 0.1;
const SECOND_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Default)]
pub struct Clocks {
    pub now_ns: u64,
    pub processor_ns: u64,
    /// The same on all hosts.
    pub calendar_ns: u64,
}

pub struct Budget {
    share: f64,
    /// The ranks of a job wait for each other, so each would pay for the windows of all. They open
    /// theirs at the same times instead, which also shows the same steps.
    is_rank: bool,
    credit_ns: f64,
    last: Option<Clocks>,
    is_open: bool,
    opens_ns: u64,
    repetition: Repetition,
}

impl Budget {
    pub fn new(share: f64, is_rank: bool) -> Self {
        let (share, repetition) = (share * SPENT_SHARE, Repetition::default());
        Self { share, is_rank, credit_ns: 0.0, last: None, is_open: true, opens_ns: 0, repetition }
    }

    pub fn charge(&mut self, time_ns: u64) {
        self.credit_ns -= time_ns as f64;
    }

    /// A kernel's record comes with something that stands for its name, and with its end.
    pub fn add_record(&mut self, kernel: Option<(u64, u64)>) {
        self.credit_ns -= RECORD_NS;
        if let Some((name, end_ns)) = kernel.filter(|_| self.is_open) {
            self.repetition.add(name, end_ns);
        }
    }

    /// Whether a window is to be open, and when a rank's next one is due.
    pub fn look(&mut self, clocks: Clocks) -> (bool, u64) {
        self.earn(clocks);
        if !self.is_open {
            let is_due = clocks.now_ns >= self.opens_ns;
            self.is_open = if self.is_rank { is_due } else { self.credit_ns >= 0.0 };
        } else if self.credit_ns < 0.0 && self.repetition.has_whole_steps() {
            self.repetition.start_again();
            self.is_open = false;
            // Ranks that differ in their debts still meet, at the multiples of the longer period.
            let seconds = (-self.credit_ns / self.share / 1e9).clamp(1.0, 1e6).ceil() as u64;
            let period_ns = seconds.next_power_of_two() * SECOND_NS;
            self.opens_ns = clocks.now_ns + period_ns - clocks.calendar_ns % period_ns;
        }
        (self.is_open, if self.is_rank && !self.is_open { self.opens_ns } else { u64::MAX })
    }

    /// Only working time counts, or a server's bursts would pay with its pauses.
    fn earn(&mut self, clocks: Clocks) {
        let last = self.last.replace(clocks).unwrap_or(clocks);
        let elapsed_ns = clocks.now_ns.saturating_sub(last.now_ns) as f64;
        let working_ns = clocks.processor_ns.saturating_sub(last.processor_ns) as f64;
        let working_ns = working_ns.clamp(LEAST_BUSY_SHARE * elapsed_ns, elapsed_ns);
        self.credit_ns = MOST_CREDIT_NS.min(self.credit_ns + self.share * working_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a loop of 100 kernels for ten minutes. Gives each window's start and its kernels.
    fn windows(mut budget: Budget, kernel_ns: u64, busy_share: f64) -> Vec<(u64, u64)> {
        let (mut windows, mut is_open) = (Vec::<(u64, u64)>::new(), false);
        for number in 0..600 * SECOND_NS / kernel_ns {
            let now_ns = number * kernel_ns;
            if now_ns.is_multiple_of(25_000_000) {
                let processor_ns = (now_ns as f64 * busy_share) as u64;
                let opens = budget.look(Clocks { now_ns, processor_ns, calendar_ns: now_ns }).0;
                windows.extend((opens && !is_open).then_some((now_ns, 0)));
                is_open = opens;
            }
            if is_open {
                budget.add_record(Some((number % 100, now_ns)));
                windows.last_mut().unwrap().1 += 1;
            }
        }
        windows
    }

    fn cost_share(windows: &[(u64, u64)]) -> f64 {
        windows.iter().map(|&(_, kernels)| kernels as f64 * RECORD_NS).sum::<f64>() / 600e9
    }

    #[test]
    fn the_windows_cost_most_of_the_budget_and_no_more() {
        let spent = cost_share(&windows(Budget::new(0.01, false), 100_000, 1.0));
        assert!((0.005..0.01).contains(&spent), "{spent}");
    }

    #[test]
    fn idle_time_earns_little() {
        let spent = cost_share(&windows(Budget::new(0.01, false), 100_000, 0.25));
        assert!(spent < 0.0025, "{spent}");
    }

    #[test]
    fn cheap_tracing_stays_on() {
        assert_eq!(windows(Budget::new(0.01, false), 1_000_000, 1.0).len(), 1);
    }

    #[test]
    fn ranks_open_on_whole_seconds_within_the_budget() {
        let windows = windows(Budget::new(0.001, true), 100_000, 1.0);
        assert!(windows.len() > 10 && cost_share(&windows) < 0.001, "{windows:?}");
        assert!(windows.iter().all(|(start_ns, _)| start_ns % SECOND_NS == 0), "{windows:?}");
    }
}
