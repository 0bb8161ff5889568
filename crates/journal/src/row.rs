//! Reflection over rows, so that a table is declared once and the journal, Parquet and SQL follow.

use crate::ColumnKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: &'static str,
    pub kind: ColumnKind,
    pub optional: bool,
}

/// A struct whose fields are the columns of a table.
pub trait Row: Copy + Default + Send + Sync + 'static {
    const COLUMNS: &'static [Column];

    /// Calls `visit` with the bits of each field, in order.
    fn for_each_field(&self, visit: impl FnMut(Option<u64>));

    fn get(&self, column: usize) -> Option<u64>;

    /// Returns false, and leaves the row alone, if the bits do not fit the column.
    fn set(&mut self, column: usize, bits: u64) -> bool;
}

/// A table of any row type, by column.
pub trait Table: Send + Sync {
    fn columns(&self) -> &'static [Column];
    fn row_count(&self) -> usize;
    fn bits(&self, row: usize, column: usize) -> Option<u64>;

    /// Returns false if the bits do not fit the column.
    fn set_bits(&mut self, row: usize, column: usize, bits: u64) -> bool;

    /// Replaces each present value of a column for which `replace` gives another.
    fn map_column(&mut self, column: usize, replace: &mut dyn FnMut(u64) -> Option<u64>);

    /// Cuts the table, or pads it with default rows.
    fn set_row_count(&mut self, rows: usize);

    /// Keeps the rows for whose position `keep` is true.
    fn retain_rows(&mut self, keep: &dyn Fn(usize) -> bool);

    fn column_named(&self, name: &str) -> Option<usize> {
        self.columns().iter().position(|column| column.name == name)
    }
}

impl<R: Row> Table for Vec<R> {
    fn columns(&self) -> &'static [Column] {
        R::COLUMNS
    }

    fn row_count(&self) -> usize {
        self.len()
    }

    fn bits(&self, row: usize, column: usize) -> Option<u64> {
        self[row].get(column)
    }

    fn set_bits(&mut self, row: usize, column: usize, bits: u64) -> bool {
        self[row].set(column, bits)
    }

    fn map_column(&mut self, column: usize, replace: &mut dyn FnMut(u64) -> Option<u64>) {
        for row in self {
            if let Some(bits) = row.get(column).and_then(&mut *replace) {
                row.set(column, bits);
            }
        }
    }

    fn set_row_count(&mut self, rows: usize) {
        self.resize(rows, R::default());
    }

    fn retain_rows(&mut self, keep: &dyn Fn(usize) -> bool) {
        let mut positions = 0..;
        self.retain(|_| positions.next().is_some_and(keep));
    }
}

/// Declares a [`Row`]. Journals store fields by position, so new fields go last; readers give a
/// field that an older file lacks its default.
macro_rules! row {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        const _: () = {
            use $crate::Field;

            #[allow(non_camel_case_types)]
            enum Position { $($field,)+ }

            impl $crate::Row for $name {
                const COLUMNS: &'static [$crate::Column] = &[$($crate::Column {
                    name: stringify!($field),
                    kind: <$type as Field>::KIND,
                    optional: <$type as Field>::OPTIONAL,
                },)+];

                #[inline]
                fn for_each_field(&self, mut visit: impl FnMut(Option<u64>)) {
                    $(visit(Field::to_bits(self.$field));)+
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
