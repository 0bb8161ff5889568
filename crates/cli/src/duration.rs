//! Lengths of time on the command line.

use std::time::Duration;

const UNITS: [(&str, f64); 6] =
    [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 60e9), ("h", 3600e9)];

/// Nanoseconds, if `text` is a number with a unit.
pub fn with_unit(text: &str) -> Option<u64> {
    UNITS.into_iter().find_map(|(unit, scale)| {
        let time = text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale;
        (time >= 0.0).then_some(time.round() as u64)
    })
}

/// For clap. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let nanoseconds = with_unit(text).or_else(|| with_unit(&format!("{text}s")));
    nanoseconds.map(Duration::from_nanos).ok_or("write a time such as 30, 1.5s, 200ms or 2min")
}
