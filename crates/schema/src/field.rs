//! The types that a table's column can have. Each fits in 64 bits, so that the journal, Parquet and
//! SQL need one code path for all of them.

use crate::Role;

/// How to interpret a column's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Integer,
    Real,
    Boolean,
    /// The index of a [`Text`].
    Text,
    /// An index into a fixed list of words.
    Label(&'static [&'static str]),
}

/// A value that can be stored in a column.
pub trait Field: Copy + Default {
    const KIND: ColumnKind;
    const OPTIONAL: bool = false;
    const ROLE: Role = Role::Plain;

    /// `None` is a missing value.
    fn to_bits(self) -> Option<u64>;

    /// `None` if the bits are out of this type's range.
    fn from_bits(bits: u64) -> Option<Self>;
}

/// An interned string. It only has meaning in the process that interned it; the default is `""`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(u32);

impl Text {
    pub const EMPTY: Self = Self(0);

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}

impl Field for Text {
    const KIND: ColumnKind = ColumnKind::Text;

    fn to_bits(self) -> Option<u64> {
        Some(self.0.into())
    }

    fn from_bits(bits: u64) -> Option<Self> {
        bits.try_into().ok().map(Self)
    }
}

macro_rules! integer_field {
    ($($integer:ty as $wide:ty),*) => {$(
        impl Field for $integer {
            const KIND: ColumnKind = ColumnKind::Integer;

            fn to_bits(self) -> Option<u64> {
                Some(<$wide>::from(self) as u64)
            }

            fn from_bits(bits: u64) -> Option<Self> {
                Self::try_from(bits as $wide).ok()
            }
        }
    )*};
}

integer_field!(u8 as u64, u16 as u64, u32 as u64, u64 as u64, i32 as i64, i64 as i64);

impl Field for f64 {
    const KIND: ColumnKind = ColumnKind::Real;

    fn to_bits(self) -> Option<u64> {
        Some(f64::to_bits(self))
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(f64::from_bits(bits))
    }
}

impl Field for bool {
    const KIND: ColumnKind = ColumnKind::Boolean;

    fn to_bits(self) -> Option<u64> {
        Some(self.into())
    }

    fn from_bits(bits: u64) -> Option<Self> {
        Some(bits != 0)
    }
}

impl<F: Field> Field for Option<F> {
    const KIND: ColumnKind = F::KIND;
    const OPTIONAL: bool = true;
    const ROLE: Role = F::ROLE;

    fn to_bits(self) -> Option<u64> {
        self.and_then(F::to_bits)
    }

    fn from_bits(bits: u64) -> Option<Self> {
        F::from_bits(bits).map(Some)
    }
}

/// Declares an enum that is stored as a word. The first variant is the default. Journals store the
/// position, so new variants go last.
macro_rules! labels {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $label:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_meta])* #[serde(rename = $label)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            const LABELS: &[&str] = &[$($label),+];

            pub fn label(self) -> &'static str {
                Self::LABELS[self as usize]
            }

            pub fn from_label(label: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.label() == label)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::Field for $name {
            const KIND: $crate::ColumnKind = $crate::ColumnKind::Label(Self::LABELS);

            fn to_bits(self) -> Option<u64> {
                Some(self as u64)
            }

            fn from_bits(bits: u64) -> Option<Self> {
                Self::ALL.get(usize::try_from(bits).ok()?).copied()
            }
        }
    };
}
pub(crate) use labels;
