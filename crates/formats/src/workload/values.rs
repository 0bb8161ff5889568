//! Counter values as they come, row after row, until they are packed into a block.

use std::sync::Arc;

use capture::Text;
use capture::frame::Block;

use crate::sheet::Column;
use crate::sheet::plain::{self, Lines, Unusual};

/// So many counts fill a cache line, so they are turned into columns together.
const TILE: usize = 16;

#[derive(Default)]
pub struct Values {
    /// Positions among the runs of a piece.
    pub rows: Vec<u32>,
    counts: Vec<u32>,
    /// The few that are no 32-bit count, each with its place in `counts`.
    others: Vec<(usize, f64)>,
}

impl Values {
    /// NaN is a gap, and so is infinity, which nothing counts to.
    pub fn push(&mut self, value: f64) {
        let count = as_count(value, self.counts.len(), &mut self.others);
        self.counts.push(count);
    }

    /// Pushes `length` cells from `first` on.
    pub fn push_cells(
        &mut self,
        line: &Lines,
        first: Column,
        length: usize,
    ) -> Result<(), Unusual> {
        let start = self.counts.len();
        self.counts.resize(start + length, 0);
        line.counts(first, &mut self.counts[start..], |place, cell| {
            Ok(as_count(plain::number(cell)?, start + place, &mut self.others))
        })
    }

    pub fn has_row_without_gaps(&self) -> bool {
        let width = self.counts.len() / self.rows.len().max(1);
        let gaps = self.others.iter().filter(|other| other.1.is_nan());
        let mut rows: Vec<usize> = gaps.map(|gap| gap.0 / width).collect();
        rows.dedup();
        rows.len() < self.rows.len()
    }

    /// It keeps its memory, for the next block.
    pub fn take_block(&mut self, names: Arc<[Text]>) -> Block {
        let (width, height) = (names.len(), self.rows.len());
        let mut block = Block::new(names, std::mem::take(&mut self.rows));
        self.others.sort_by_key(|other| other.0 % width);
        let mut others = self.others.chunk_by(|a, b| a.0 % width == b.0 % width).peekable();
        let mut tile = vec![0; TILE * height];
        for first in (0..width).step_by(TILE) {
            let count = TILE.min(width - first);
            for (row, counts) in self.counts.chunks_exact(width).enumerate() {
                for (column, &value) in counts[first..first + count].iter().enumerate() {
                    tile[column * height + row] = value;
                }
            }
            for (column, counts) in (first..width).zip(tile.chunks_exact(height)) {
                match others.next_if(|others| others[0].0 % width == column) {
                    Some(others) => {
                        let mut reals: Vec<f64> = counts.iter().map(|&one| one.into()).collect();
                        others.iter().for_each(|&(place, value)| reals[place / width] = value);
                        block.push_reals(&reals);
                    }
                    None => block.push_counts(counts),
                }
            }
        }
        self.counts.clear();
        self.others.clear();
        block.shrink();
        block
    }
}

fn as_count(value: f64, place: usize, others: &mut Vec<(usize, f64)>) -> u32 {
    if f64::from(value as u32) != value {
        others.push((place, if value.is_finite() { value } else { f64::NAN }));
    }
    value as u32
}
