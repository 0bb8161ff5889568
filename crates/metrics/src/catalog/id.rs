//! The number of a panel, a table or a metric.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::Error;

/// `2` is a panel, `2.1` one of its tables and `2.1.13` a metric. A metric's number is its
/// position in the table, so it differs between architectures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MetricId {
    parts: [u32; 3],
    length: u8,
}

impl MetricId {
    pub fn panel(number: u32) -> Self {
        Self { parts: [number, 0, 0], length: 1 }
    }

    /// Panics on a metric's id.
    pub fn child(mut self, number: u32) -> Self {
        self.parts[usize::from(self.length)] = number;
        Self { length: self.length + 1, ..self }
    }

    pub fn parts(&self) -> &[u32] {
        &self.parts[..self.length.into()]
    }

    /// Whether `other` is this, or lies in it.
    pub fn contains(&self, other: Self) -> bool {
        other.parts().starts_with(self.parts())
    }
}

impl FromStr for MetricId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        match text.trim().split('.').map(number).collect::<Option<Vec<u32>>>() {
            Some(parts) if parts.len() <= 3 => {
                Ok(parts.into_iter().fold(Self::default(), Self::child))
            }
            _ => Err(Error::Id(text.to_owned())),
        }
    }
}

impl Display for MetricId {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.pad(&self.parts().iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}
