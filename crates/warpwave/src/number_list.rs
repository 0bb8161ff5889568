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
