//! Counter values of some dispatches, packed as narrowly as they allow.

use std::sync::Arc;

use crate::Text;

/// Columns over the same rows. Most counts fit 16 or 32 bits, which is what lets a hundred
/// thousand dispatches of two thousand counters stay in memory.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The counter of each column.
    pub names: Arc<[Text]>,
    /// Positions among the dispatches.
    pub rows: Vec<u32>,
    /// The values were borrowed from other launches.
    pub imputed: bool,
    places: Vec<Place>,
    shorts: Vec<u16>,
    words: Vec<u32>,
    reals: Vec<f64>,
}

/// Where a column starts.
#[derive(Clone, Copy, Debug)]
enum Place {
    Short(u32),
    Word(u32),
    Real(u32),
}

impl Block {
    /// Without values yet: push one column for each name, in order.
    pub fn new(names: Arc<[Text]>, rows: Vec<u32>) -> Self {
        let shorts = Vec::with_capacity(names.len() * rows.len());
        Self { places: Vec::with_capacity(names.len()), names, rows, shorts, ..Self::default() }
    }

    /// From `values` in row-major order.
    pub fn from_rows(names: Arc<[Text]>, rows: Vec<u32>, values: &[f64]) -> Self {
        let width = names.len();
        let mut block = Self::new(names, rows);
        for column in 0..width {
            block.push_reals(&values[column..].iter().step_by(width).copied().collect::<Vec<_>>());
        }
        block.shrink();
        block
    }

    #[inline]
    pub fn push_counts(&mut self, counts: &[u32]) {
        if counts.iter().fold(0, |bits, count| bits | count) <= u16::MAX.into() {
            self.places.push(Place::Short(self.shorts.len() as u32));
            self.shorts.extend(counts.iter().map(|&count| count as u16));
        } else {
            self.places.push(Place::Word(self.words.len() as u32));
            self.words.extend_from_slice(counts);
        }
    }

    /// NaN is a gap.
    pub fn push_reals(&mut self, values: &[f64]) {
        if values.iter().all(|&value| f64::from(value as u32) == value) {
            return self.push_counts(&values.iter().map(|&value| value as u32).collect::<Vec<_>>());
        }
        self.places.push(Place::Real(self.reals.len() as u32));
        self.reals.extend_from_slice(values);
    }

    pub fn shrink(&mut self) {
        self.shorts.shrink_to_fit();
        self.words.shrink_to_fit();
        self.reals.shrink_to_fit();
    }

    /// Fills `values`, which has one place for each row.
    pub(super) fn unpack(&self, column: usize, values: &mut [f64]) {
        fn widen(packed: &[impl Copy + Into<f64>], values: &mut [f64]) {
            values.iter_mut().zip(packed).for_each(|(value, &packed)| *value = packed.into());
        }
        match self.places[column] {
            Place::Short(start) => widen(&self.shorts[start as usize..], values),
            Place::Word(start) => widen(&self.words[start as usize..], values),
            Place::Real(start) => widen(&self.reals[start as usize..], values),
        }
    }

    /// The rows for which `column` has no value.
    pub(super) fn gaps(&self, column: usize) -> impl Iterator<Item = u32> {
        let reals = match self.places[column] {
            Place::Real(start) => &self.reals[start as usize..],
            _ => &[],
        };
        self.rows.iter().zip(reals).filter(|(_, value)| value.is_nan()).map(|(&row, _)| row)
    }
}
