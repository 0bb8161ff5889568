//! Reflection over rows, so that a table is declared once and the journal, Parquet and SQL follow.

use crate::{ColumnKind, Role, TimeRange, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: &'static str,
    pub kind: ColumnKind,
    pub optional: bool,
    pub role: Role,
}

/// A struct whose fields are the columns of a table.
pub trait Row: Copy + Default + Send + Sync + 'static {
    const COLUMNS: &'static [Column];

    /// Calls `visit` with the bits of each field, in order.
    fn for_each_field(&self, visit: impl FnMut(Option<u64>));

    fn get(&self, column: usize) -> Option<u64>;

    /// Returns false, and leaves the row alone, if the bits do not fit the column.
    fn set(&mut self, column: usize, bits: u64) -> bool;

    /// Sets `rows` from the values from `first` on. Fails with a column that one does not fit.
    fn fill(rows: &mut [Self], columns: &[Values], first: usize) -> Result<(), Column>;

    /// The bits of the column that has this role, if there is one.
    #[inline]
    fn with_role(&self, role: Role) -> Option<u64> {
        self.get(Self::COLUMNS.iter().position(|column| column.role == role)?)
    }

    /// `None` if the row has no time.
    #[inline]
    fn period(&self) -> Option<TimeRange> {
        let time = |role| self.with_role(role).or_else(|| self.with_role(Role::Instant));
        Some(TimeRange { start_ns: time(Role::Start)?, end_ns: time(Role::End)? })
    }
}

/// Declares a [`Row`]. Journals store fields by position, so new fields go last; readers give a
/// field that an older file lacks its default. `=> Start` after a type gives the column a [`Role`].
macro_rules! row {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty $(=> $role:ident)?,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        $($($crate::row::timed!($role $name);)?)+

        const _: () = {
            use $crate::Field;

            #[allow(non_camel_case_types)]
            enum Position { $($field,)+ }

            impl $crate::Row for $name {
                const COLUMNS: &'static [$crate::Column] = &[$($crate::Column {
                    name: stringify!($field),
                    kind: <$type as Field>::KIND,
                    optional: <$type as Field>::OPTIONAL,
                    role: [$($crate::Role::$role,)? <$type as Field>::ROLE][0],
                },)+];

                #[inline]
                fn for_each_field(&self, mut visit: impl FnMut(Option<u64>)) {
                    $(visit(Field::to_bits(self.$field));)+
                }

                fn fill(rows: &mut [Self], columns: &[$crate::Values], first: usize) -> Result<(), $crate::Column> {
                    $(if !columns[Position::$field as usize].fill(first, rows.iter_mut().map(|row| &mut row.$field)) {
                        return Err(Self::COLUMNS[Position::$field as usize]);
                    })+
                    Ok(())
                }

                #[inline]
                fn get(&self, column: usize) -> Option<u64> {
                    match column {
                        $(_ if column == Position::$field as usize => Field::to_bits(self.$field),)+
                        _ => None,
                    }
                }

                #[inline]
                fn set(&mut self, column: usize, bits: u64) -> bool {
                    match column {
                        $(_ if column == Position::$field as usize => {
                            <$type as Field>::from_bits(bits).map(|value| self.$field = value).is_some()
                        })+
                        _ => false,
                    }
                }
            }
        };
    };
}
pub(crate) use row;

/// A row that has a start is [`crate::Timed`].
macro_rules! timed {
    (Start $row:ident) => {
        impl $crate::Timed for $row {
            #[inline]
            fn time_range(&self) -> $crate::TimeRange {
                $crate::TimeRange { start_ns: self.start_ns, end_ns: self.end_ns }
            }
        }
    };
    ($role:ident $row:ident) => {};
}
pub(crate) use timed;
