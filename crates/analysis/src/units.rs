//! Numbers as people read them, in ASCII so that they print under any locale.

/// Two decimals; scientific notation where those would hide the value or outgrow a column.
pub fn number(value: f64) -> String {
    number_to(2, value)
}

/// As [`number`], with this many decimals.
pub fn number_to(decimals: usize, value: f64) -> String {
    let smallest = 1.0 / 10_f64.powi(decimals as i32);
    if value != 0.0 && !(smallest..1e9).contains(&value.abs()) {
        format!("{value:.decimals$e}")
    } else {
        // Adding zero turns -0 into 0.
        format!("{:.decimals$}", value + 0.0)
    }
}

/// `1,234,567`.
pub fn count(value: impl Into<i128>) -> String {
    let value = value.into();
    let mut text = value.unsigned_abs().to_string();
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    if value < 0 { format!("-{text}") } else { text }
}

/// `1 kernel` or `2,000 kernels`.
pub fn counted(value: u64, noun: &str) -> String {
    let plural = match noun {
        _ if value == 1 => noun.to_owned(),
        "copy" => "copies".to_owned(),
        _ if noun.ends_with('s') || noun.ends_with("ch") => format!("{noun}es"),
        _ => format!("{noun}s"),
    };
    format!("{} {plural}", count(value))
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// In powers of 1000, as vendors state it.
pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

pub fn flop_rate(flops_per_second: f64) -> String {
    let units = ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"];
    scaled(flops_per_second, 1000.0, &units)
}

/// For a column whose heading has the unit: three digits, or three decimals.
pub fn rate(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.0005 => "<0.001".to_owned(),
        ..0.9995 => format!("{value:.3}"),
        _ => scaled(value, 1000.0, &[""]).trim_end().to_owned(),
    }
}

pub fn percent(value: f64) -> String {
    if value > 0.0 && value < 0.05 { "<0.1%".to_owned() } else { format!("{value:.1}%") }
}

pub fn change(percent: f64) -> String {
    if percent.abs() < 0.05 { "0.0%".to_owned() } else { format!("{percent:+.1}%") }
}

/// Three significant digits in the largest unit that keeps the value at 1 or more.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value, 0);
    while value.abs().round() >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let digits = match value.abs() {
        size if size >= 1e9 => number(value),
        size if size >= 99.95 || (unit == 0 && value.fract() == 0.0) => format!("{value:.0}"),
        size if size >= 9.995 => format!("{value:.1}"),
        _ => number(value),
    };
    format!("{digits} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_numbers_parse_back() {
        for value in [0.0001, 0.009, 1e10, -3e-7, 1e300] {
            assert_eq!(number(value).parse(), Ok(value));
            assert!(number(value).len() <= 9);
        }
        assert_eq!([number(0.0), number(-0.0), number(1234.567)], ["0.00", "0.00", "1234.57"]);
    }

    #[test]
    fn units_follow_the_size() {
        let shown = [12.0, 999.6, 5000.0, 12_345_678.0, 4e12].map(duration);
        assert_eq!(shown, ["12 ns", "1.00 us", "5.00 us", "12.3 ms", "4000 s"]);
        assert_eq!([bytes(512.0), bytes(3.0 * 1048576.0)], ["512 B", "3.00 MiB"]);
        assert_eq!([0, 999, 1000, -1234567].map(count), ["0", "999", "1,000", "-1,234,567"]);
    }
}
