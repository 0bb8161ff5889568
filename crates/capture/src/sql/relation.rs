//! One table of every process, as a list of the row groups in which it is read.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::attribute::{Attribute, Source};
use super::catalog::Catalog;
use crate::Tables;

pub struct Relation {
    pub catalog: Arc<Catalog>,
    pub name: &'static str,
    pub attributes: Vec<Attribute>,
    pub chunks: Vec<Chunk>,
}

/// A row group of one process.
pub struct Chunk {
    pub process: usize,
    pub group: usize,
    /// Numbered through all processes.
    pub rows: Range<usize>,
}

/// Rows in which an integer attribute is null, or lies outside the range, are not wanted.
pub struct Limit {
    pub attribute: usize,
    pub range: RangeInclusive<i64>,
}

impl Relation {
    pub fn all(catalog: &Arc<Catalog>) -> Vec<Arc<Self>> {
        let relation = |(name, table): (&'static str, &dyn crate::Table)| {
            let mut chunks: Vec<Chunk> = Vec::new();
            for (process, own) in catalog.capture.processes.iter().enumerate() {
                let (table, first) = (own.table(name), chunks.last().map_or(0, |it| it.rows.end));
                chunks.extend((0..table.group_count()).map(|group| {
                    let rows = table.rows(group);
                    Chunk { process, group, rows: first + rows.start..first + rows.end }
                }));
            }
            let attributes = Attribute::all(name, table.columns());
            Arc::new(Self { catalog: catalog.clone(), name, attributes, chunks })
        };
        Tables::default().all().into_iter().map(relation).collect()
    }

    pub fn row_count(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.rows.end)
    }

    pub fn chunk_with(&self, row: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.rows.end <= row)
    }

    /// False only if it is known, without reading the chunk, that no row of it is within `limits`.
    pub fn may_hold(&self, chunk: usize, limits: &[Limit]) -> bool {
        limits.iter().all(|Limit { attribute, range }| {
            // A file's bounds leave out correlation ids of 0.
            let bounds = self.bounds(&self.chunks[chunk], *attribute).filter(|_| {
                self.attributes[*attribute].name != "correlation_id" || !range.contains(&0)
            });
            bounds.is_none_or(|(least, most)| least <= *range.end() && *range.start() <= most)
        })
    }

    fn bounds(&self, chunk: &Chunk, attribute: usize) -> Option<(i64, i64)> {
        let process = &self.catalog.capture.processes[chunk.process];
        let only = |value: u32| (value.into(), value.into());
        let (least, most) = match self.attributes[attribute].source {
            Source::Stored(column) => {
                process.table(self.name).stated_bounds(chunk.group, column)?
            }
            Source::Pid => only(process.info.pid),
            Source::Rank => only(process.info.rank?),
            _ => return None,
        };
        Some((least.try_into().ok()?, most.try_into().ok()?))
    }
}
