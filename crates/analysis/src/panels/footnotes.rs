//! The notes of values, numbered so that a table has room for them.

use indexmap::IndexSet;
use metrics::{Unavailable, Value};

#[derive(Default)]
pub struct Footnotes(IndexSet<String>);

impl Footnotes {
    /// The mark for a row with these cells, such as `[1]` or, if one is impossible, `![1,2]`. A
    /// note that does not hold for all of them names the captions that it is about.
    pub fn mark<'a>(&mut self, cells: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
        let cells = cells.into_iter().filter(|cell| cell.1.number != Err(Unavailable::NoFormula));
        let notes: Vec<_> =
            cells.map(|(caption, cell)| (caption, cell.note(), cell.is_impossible())).collect();
        let distinct: IndexSet<&str> =
            notes.iter().map(|note| note.1.as_str()).filter(|note| !note.is_empty()).collect();
        let numbers = distinct.into_iter().map(|note| {
            let captions: Vec<&str> =
                notes.iter().filter(|one| one.1 == note).map(|one| one.0).collect();
            let is_of_all = captions.len() == notes.len();
            let text =
                if is_of_all { note.into() } else { format!("{}: {note}", captions.join(", ")) };
            (self.0.insert_full(text).0 + 1).to_string()
        });
        let numbers: Vec<String> = numbers.collect();
        let warning = if notes.iter().any(|note| note.2) { "!" } else { "" };
        if numbers.is_empty() { String::new() } else { format!("{warning}[{}]", numbers.join(",")) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_notes(self) -> Vec<String> {
        self.0.into_iter().zip(1..).map(|(note, number)| format!("[{number}] {note}")).collect()
    }
}
