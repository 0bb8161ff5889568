//! A table as SQL has it, in whole columns.

use std::sync::Arc;

use super::SqlError;
use super::catalog::Catalog;
use super::page::Page;
use super::relation::Relation;
use crate::{Capture, ColumnKind, Text, Values};

/// The rows of all processes, in chunks that are read on demand.
#[derive(Clone)]
pub struct Columns(Arc<Relation>);

impl Columns {
    pub fn of_tables(capture: Arc<Capture>) -> Vec<Self> {
        Relation::all(&Arc::new(Catalog::new(capture))).into_iter().map(Self).collect()
    }

    pub fn table(&self) -> &'static str {
        self.0.name
    }

    pub fn names_and_kinds(&self) -> impl Iterator<Item = (&'static str, ColumnKind)> {
        self.0.attributes.iter().map(|attribute| (attribute.name, attribute.kind))
    }

    pub fn row_count(&self) -> usize {
        self.0.row_count()
    }

    pub fn chunk_count(&self) -> usize {
        self.0.chunks.len()
    }

    /// No position may come twice. The bits of a text or a label are for [`Self::string`].
    pub fn read(&self, chunk: usize, positions: &[usize]) -> Result<Vec<Values>, SqlError> {
        Page::new(&self.0, chunk).into_columns(positions)
    }

    pub fn string(&self, bits: u64) -> &str {
        &self.0.catalog.strings[Text::from_index(bits as usize)]
    }

    /// One more than the highest bits of a text.
    pub fn string_count(&self) -> usize {
        self.0.catalog.strings.count()
    }
}
