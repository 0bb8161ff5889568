//! Some rows of one column.

use crate::Field;

/// Each value as its [`Field`]'s bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Values {
    /// One for each row; 0 where the value is missing.
    pub bits: Vec<u64>,
    /// Which rows have a value; `None` if all have.
    pub present: Option<Vec<bool>>,
}

impl Values {
    #[inline]
    pub fn get(&self, row: usize) -> Option<u64> {
        self.present.as_ref().is_none_or(|present| present[row]).then(|| self.bits[row])
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Option<u64>> {
        (0..self.bits.len()).map(|row| self.get(row))
    }

    /// Sets `fields` from the values from `first` on. Returns false if one does not fit.
    #[inline]
    pub(crate) fn fill<'a, F: Field + 'a>(
        &self,
        first: usize,
        fields: impl Iterator<Item = &'a mut F>,
    ) -> bool {
        let mut pairs = fields.zip(&self.bits[first..]);
        let set = |(field, &bits): (&mut F, _)| F::from_bits(bits).map(|it| *field = it).is_some();
        match &self.present {
            None => pairs.all(set),
            Some(present) => pairs.zip(&present[first..]).all(|(pair, &is)| !is || set(pair)),
        }
    }

    /// `kept` has an entry for each row.
    pub fn retain(&mut self, kept: &[bool]) {
        fn retain<T>(values: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            values.retain(|_| kept.next() == Some(&true));
        }
        retain(&mut self.bits, kept);
        self.present.iter_mut().for_each(|present| retain(present, kept));
    }

    pub fn append(&mut self, mut more: Self) {
        if self.bits.is_empty() {
            return *self = more;
        }
        if self.present.is_some() || more.present.is_some() {
            let added = more.present.unwrap_or_else(|| vec![true; more.bits.len()]);
            self.present.get_or_insert_with(|| vec![true; self.bits.len()]).extend(added);
        }
        self.bits.append(&mut more.bits);
    }

    pub fn take_first(&mut self, rows: usize) -> Self {
        let present = self.present.as_mut().map(|present| present.split_off(rows));
        let rest = Self { bits: self.bits.split_off(rows), present };
        std::mem::replace(self, rest)
    }
}

impl FromIterator<Option<u64>> for Values {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(values: I) -> Self {
        let (bits, present): (_, Vec<bool>) =
            values.into_iter().map(|bits| (bits.unwrap_or_default(), bits.is_some())).unzip();
        Self { bits, present: present.contains(&false).then_some(present) }
    }
}
