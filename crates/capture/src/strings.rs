//! The strings of one process.

use std::ops::Index;

use indexmap::IndexSet;
use journal::{ColumnKind, Field, Table, Text};
use rustc_hash::FxBuildHasher;

/// Indexing with a [`Text`] from another process panics or gives the wrong string.
#[derive(Clone, Debug, PartialEq)]
pub struct Strings(IndexSet<Box<str>, FxBuildHasher>);

impl Default for Strings {
    fn default() -> Self {
        Self([Box::from("")].into_iter().collect())
    }
}

impl Strings {
    pub fn intern(&mut self, string: &str) -> Text {
        self.find(string).unwrap_or_else(|| Text::from_index(self.0.insert_full(string.into()).0))
    }

    /// Invalid UTF-8 becomes U+FFFD.
    pub fn intern_bytes(&mut self, bytes: &[u8]) -> Text {
        self.intern(&String::from_utf8_lossy(bytes))
    }

    /// Interns `strings`, and rewrites the texts in `tables`, which index them, to match. A text
    /// that points outside `strings` becomes empty.
    pub fn adopt<'s, 't>(
        &mut self,
        strings: impl IntoIterator<Item = &'s str>,
        tables: impl IntoIterator<Item = &'t mut dyn Table>,
    ) {
        let texts: Vec<Text> = strings.into_iter().map(|string| self.intern(string)).collect();
        replace_texts(&texts, tables);
    }

    pub fn find(&self, string: &str) -> Option<Text> {
        self.0.get_index_of(string).map(Text::from_index)
    }

    /// One more than the highest [`Text::index`].
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Text, &str)> {
        self.0.iter().enumerate().map(|(index, string)| (Text::from_index(index), &**string))
    }
}

/// Each text in `tables` becomes the one at its index in `texts`, or else empty.
pub(crate) fn replace_texts<'t>(
    texts: &[Text],
    tables: impl IntoIterator<Item = &'t mut dyn Table>,
) {
    for table in tables {
        let columns = table.columns().iter().enumerate();
        for (column, _) in columns.filter(|(_, column)| column.kind == ColumnKind::Text) {
            table.map_column(column, &mut |index| {
                texts.get(index as usize).copied().unwrap_or_default().to_bits()
            });
        }
    }
}

impl Index<Text> for Strings {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        &self.0[text.index()]
    }
}
