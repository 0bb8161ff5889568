//! The columns of one chunk, each read when it is first wanted.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::SqlError;
use super::attribute::Source;
use super::relation::{Chunk, Limit, Relation};
use crate::{ColumnKind, Field, Row, TimeRange, Values};

pub struct Page {
    relation: Arc<Relation>,
    chunk: usize,
    /// By attribute. A text is one of the catalog's.
    columns: Vec<OnceCell<Values>>,
}

impl Page {
    pub fn new(relation: &Arc<Relation>, chunk: usize) -> Self {
        let columns = vec![OnceCell::new(); relation.attributes.len()];
        Self { relation: relation.clone(), chunk, columns }
    }

    pub fn chunk(&self) -> &Chunk {
        &self.relation.chunks[self.chunk]
    }

    #[inline]
    pub fn column(&self, attribute: usize) -> Result<&Values, SqlError> {
        if let Some(values) = self.columns[attribute].get() {
            return Ok(values);
        }
        let values = self.read(attribute)?;
        Ok(self.columns[attribute].get_or_init(|| values))
    }

    /// No attribute may be named twice.
    pub fn into_columns(mut self, attributes: &[usize]) -> Result<Vec<Values>, SqlError> {
        attributes.iter().try_for_each(|&attribute| self.column(attribute).map(drop))?;
        Ok(attributes.iter().filter_map(|&attribute| self.columns[attribute].take()).collect())
    }

    /// `row` is numbered through all processes.
    pub fn value(&self, row: usize, attribute: usize) -> Result<ValueRef<'_>, SqlError> {
        let bits = self.column(attribute)?.get(row - self.chunk().rows.start);
        Ok(self.relation.catalog.value(self.relation.attributes[attribute].sql_type(), bits))
    }

    /// Advances `rows` past the first that is within `limits`.
    pub fn next_within(
        &self,
        rows: &mut Range<usize>,
        limits: &[Limit],
    ) -> Result<Option<usize>, SqlError> {
        let first = self.chunk().rows.start;
        'rows: for row in rows {
            for Limit { attribute, range } in limits {
                let bits = self.column(*attribute)?.get(row - first);
                if !bits.is_some_and(|bits| range.contains(&bits.cast_signed())) {
                    continue 'rows;
                }
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    fn stored(&self, column: usize) -> Result<&Values, SqlError> {
        let mut sources = self.relation.attributes.iter().map(|attribute| attribute.source);
        self.column(sources.position(|it| it == Source::Stored(column)).expect("an attribute"))
    }

    fn read(&self, attribute: usize) -> Result<Values, SqlError> {
        let (catalog, chunk) = (&self.relation.catalog, self.chunk());
        let (process, count) = (&catalog.capture.processes[chunk.process], chunk.rows.len());
        let (table, attribute) =
            (process.table(self.relation.name), &self.relation.attributes[attribute]);
        let whole = |bits| Values { bits, present: None };
        let mut values = match attribute.source {
            Source::Stored(column) => {
                table.read(chunk.group, &[column], TimeRange::ALL)?.columns.swap_remove(0)
            }
            Source::Launch { id, column } => {
                let (ids, launches) = (&self.stored(id)?.bits, &process.tables.launches);
                if launches.len() < ids.len() {
                    let mut values: Values = launches.iter().map(|it| it.get(column)).collect();
                    catalog.adopt(chunk.process, attribute.kind, &mut values.bits);
                    return Ok(pick(&values, ids.iter().map(|&id| id as usize)));
                }
                ids.iter().map(|&id| launches[id as usize].get(column)).collect()
            }
            Source::Duration { start, end } => {
                let pairs = self.stored(end)?.bits.iter().zip(&self.stored(start)?.bits);
                whole(pairs.map(|(end, &start)| end.saturating_sub(start)).collect())
            }
            Source::KernelName { dispatch } => {
                let names = catalog.kernel_names(chunk.process)?;
                self.stored(dispatch)?.iter().map(|id| names.get(id? as u32).to_bits()).collect()
            }
            Source::Position => whole(table.rows(chunk.group).map(|row| row as u64).collect()),
            Source::Pid => repeated(process.info.pid.to_bits(), count),
            Source::Rank => repeated(process.info.rank.to_bits(), count),
            Source::Process => repeated(Some(chunk.process as u64), count),
            Source::Host => return Ok(repeated(catalog.bits_of(&process.info.host), count)),
        };
        catalog.adopt(chunk.process, attribute.kind, &mut values.bits);
        if attribute.kind == ColumnKind::Real {
            values = values.iter().map(|bits| real_bits(f64::from_bits(bits?))).collect();
        }
        Ok(values)
    }
}

pub fn pick(values: &Values, rows: impl Iterator<Item = usize> + Clone) -> Values {
    let present = values.present.as_ref().map(|all| rows.clone().map(|row| all[row]).collect());
    Values { bits: rows.map(|row| values.bits[row]).collect(), present }
}

pub fn repeated(bits: Option<u64>, count: usize) -> Values {
    let present = bits.is_none().then(|| vec![false; count]);
    Values { bits: vec![bits.unwrap_or_default(); count], present }
}

/// To SQLite, what is not a number is null.
#[inline]
pub fn real_bits(real: f64) -> Option<u64> {
    (!real.is_nan()).then(|| real.to_bits())
}
