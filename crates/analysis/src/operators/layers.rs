//! Which modules are repetitions of one layer.

use std::borrow::Cow;

/// `layers.3:Block` as `layers.*:Block`, and `torch.profiler`'s `Conv2d_7` as `Conv2d_*`. The
/// digits of a class's name stay.
pub(super) fn without_numbers(module: &str) -> Cow<'_, str> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    if let Some((attribute, class)) = module.split_once(':') {
        let mut letters: Vec<_> = attribute.replace(is_digit, "*").chars().collect();
        letters.dedup_by(|later, first| (*later, *first) == ('*', '*'));
        return format!("{}:{class}", String::from_iter(letters)).into();
    }
    match module.trim_end_matches(is_digit) {
        stem if stem.len() < module.len() && stem.ends_with('_') => format!("{stem}*").into(),
        _ => module.into(),
    }
}
