//! Counter values as they come, row after row, until they are packed into a block.

use std::sync::Arc;

use capture::Text;
use capture::frame::{Block, Packer};

use crate::sheet::Column;
use crate::sheet::plain::{self, Lines, Unusual};

/// So many counts fill a cache line, so they are turned into columns together.
const TILE: usize = 16;
/// So many fill a vector register on any processor.
const SQUARE: usize = 4;

#[derive(Default)]
pub struct Values {
    /// Positions among the runs of a piece.
    pub rows: Vec<u32>,
    /// Only the first `filled` are values; the rest stays so as not to be cleared for each block.
    counts: Vec<u32>,
    filled: usize,
    /// The few that are no 32-bit count, each with its place in `counts`.
    others: Vec<(usize, f64)>,
}

impl Values {
    /// NaN is a gap, and so is infinity, which nothing counts to.
    pub fn push(&mut self, value: f64) {
        let place = self.claim(1);
        self.counts[place] = as_count(value, place, &mut self.others);
    }

    fn claim(&mut self, length: usize) -> usize {
        self.filled += length;
        self.counts.resize(self.counts.len().max(self.filled), 0);
        self.filled - length
    }

    /// Pushes `length` cells from `first` on.
    pub fn push_cells(
        &mut self,
        line: &Lines,
        first: Column,
        length: usize,
    ) -> Result<(), Unusual> {
        let start = self.claim(length);
        line.counts(first, &mut self.counts[start..self.filled], |place, cell| {
            Ok(as_count(plain::number(cell)?, start + place, &mut self.others))
        })
    }

    pub fn has_row_without_gaps(&self) -> bool {
        let width = self.filled / self.rows.len().max(1);
        let gaps = self.others.iter().filter(|other| other.1.is_nan());
        let mut rows: Vec<usize> = gaps.map(|gap| gap.0 / width).collect();
        rows.dedup();
        rows.len() < self.rows.len()
    }

    /// It keeps its memory, for the next block.
    pub fn take_block(&mut self, names: Arc<[Text]>, packer: &mut Packer) -> Block {
        let (width, height) = (names.len(), self.rows.len());
        packer.begin(self.filled);
        // Whole squares are read, which reach past the last row and column.
        let squares = height.div_ceil(SQUARE);
        self.claim((squares * SQUARE - height) * width + TILE);
        self.others.sort_by_key(|other| other.0 % width);
        let mut others = self.others.chunk_by(|a, b| a.0 % width == b.0 % width).peekable();
        let mut tile = vec![[0; SQUARE]; TILE * squares];
        for first in (0..width).step_by(TILE) {
            transpose(&self.counts[first..], width, &mut tile);
            for (column, counts) in (first..width).zip(tile.chunks_exact(squares)) {
                let counts = &counts.as_flattened()[..height];
                match others.next_if(|others| others[0].0 % width == column) {
                    Some(others) => {
                        let mut reals: Vec<f64> = counts.iter().map(|&one| one.into()).collect();
                        others.iter().for_each(|&(place, value)| reals[place / width] = value);
                        packer.push_reals(&reals);
                    }
                    None => packer.push_counts(counts),
                }
            }
        }
        self.filled = 0;
        self.others.clear();
        packer.finish(names, std::mem::take(&mut self.rows))
    }
}

/// Fills `tile` with the first [`TILE`] columns of `counts`, one after the other.
fn transpose(counts: &[u32], width: usize, tile: &mut [[u32; SQUARE]]) {
    let squares = tile.len() / TILE;
    for square in 0..squares {
        let row = |row: usize| counts[(square * SQUARE + row) * width..][..TILE].as_chunks().0;
        let rows = [row(0), row(1), row(2), row(3)];
        for part in 0..TILE / SQUARE {
            let columns = turned([rows[0][part], rows[1][part], rows[2][part], rows[3][part]]);
            for (column, counts) in columns.into_iter().enumerate() {
                tile[(part * SQUARE + column) * squares + square] = counts;
            }
        }
    }
}

#[inline(always)]
fn turned(square: [[u32; SQUARE]; SQUARE]) -> [[u32; SQUARE]; SQUARE] {
    std::array::from_fn(|column| square.map(|row| row[column]))
}

fn as_count(value: f64, place: usize, others: &mut Vec<(usize, f64)>) -> u32 {
    if f64::from(value as u32) != value {
        others.push((place, if value.is_finite() { value } else { f64::NAN }));
    }
    value as u32
}
