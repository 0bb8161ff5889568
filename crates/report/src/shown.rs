//! A cell as people see it.

use std::borrow::Cow;

use analysis::{Cell, Kind, kernel_label, units};

pub fn shown(cell: &Cell, kind: Kind) -> String {
    match (cell, kind) {
        (Cell::Missing, _) => "N/A".to_owned(),
        (Cell::Flag(flag), _) => if *flag { "yes" } else { "no" }.to_owned(),
        (Cell::Text(name), Kind::Kernel) => kernel_label(name).into_owned(),
        (Cell::Text(text), _) => text.clone(),
        (Cell::Integer(integer), Kind::Count) => units::count(*integer),
        (Cell::Integer(integer), Kind::Exact | Kind::Text | Kind::Kernel) => integer.to_string(),
        (Cell::Integer(integer), _) => measure(*integer as f64, kind),
        (Cell::Real(real), _) => measure(*real, kind),
    }
}

fn measure(value: f64, kind: Kind) -> String {
    match kind {
        Kind::Duration => units::duration(value),
        Kind::Bytes => units::bytes(value),
        Kind::Percent => units::percent(value),
        Kind::Change => units::change(value),
        Kind::Exact => format!("{value:?}"),
        Kind::Count if value.fract() == 0.0 && value.abs() < 1e15 => units::count(value as i64),
        _ => units::number(value),
    }
}

/// `text` with its control characters escaped, so that a name cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |letter: char| {
        letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        if is_unsafe(letter) {
            escaped.extend(letter.escape_default())
        } else {
            escaped.push(letter)
        }
    }
    escaped.into()
}
