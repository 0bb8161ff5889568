//! Lists of ranks or launches on the command line.

use std::ops::RangeInclusive;

/// Numbers and ranges, as in `1, 3, [5-8]`.
pub fn ranges(text: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    };
    joined.split(['[', ']', ',', ' ', '\t']).filter(|word| !word.is_empty()).map(range).collect()
}

/// `3`, `10-20`, `10:20` or `100-`.
pub fn iterations(text: &str) -> Result<RangeInclusive<u64>, String> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let range = match text.split_once(['-', ':']) {
        Some((first, "")) => number(first).zip(Some(u64::MAX)),
        Some((first, last)) => number(first).zip(number(last)),
        None => number(text).zip(number(text)),
    };
    let range = range.filter(|&(first, last)| (1..=last).contains(&first));
    range.map(|(first, last)| first..=last).ok_or_else(|| {
        "launches count from 1: write a number, or a rising range such as 10-20".to_owned()
    })
}
