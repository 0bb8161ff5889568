//! Inserting rows into one process's set of tables.

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result, params_from_iter};

/// A value for a column. Unsigned integers keep their bits.
pub trait Column {
    fn value(&self) -> ValueRef<'_>;
}

macro_rules! integer_columns {
    ($($integer:ty),+) => {$(
        impl Column for $integer {
            fn value(&self) -> ValueRef<'_> {
                ValueRef::Integer(*self as i64)
            }
        }
    )+};
}

integer_columns!(u32, u64, usize);

impl Column for f64 {
    fn value(&self) -> ValueRef<'_> {
        ValueRef::Real(*self)
    }
}

impl Column for &str {
    fn value(&self) -> ValueRef<'_> {
        (*self).into()
    }
}

impl Column for String {
    fn value(&self) -> ValueRef<'_> {
        self.as_str().into()
    }
}

impl<T: Column> Column for Option<T> {
    fn value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::value)
    }
}

/// `insert!(set, "table", column: value, ...)` gives the new row's id.
macro_rules! insert {
    ($set:expr, $table:literal, $($column:ident: $value:expr),+ $(,)?) => {{
        let set: Set = $set;
        set.insert($table, stringify!($($column),+), &[$(&$value),+])
    }};
}

/// The same for a table whose rows name their node and process.
macro_rules! insert_owned {
    ($set:expr, $table:literal, $($columns:tt)+) => {
        insert!($set, $table, nid: { $set.node }, pid: { $set.pid }, $($columns)+)
    };
}

pub(super) use {insert, insert_owned};

#[derive(Clone, Copy)]
pub struct Set<'a> {
    pub database: &'a Connection,
    pub suffix: &'a str,
    pub node: u64,
    pub pid: u32,
}

impl Set<'_> {
    pub fn insert(self, table: &str, columns: &str, values: &[&dyn Column]) -> Result<u64> {
        let places = ",?".repeat(values.len());
        let sql = [
            "INSERT INTO rocpd_",
            table,
            self.suffix,
            " (",
            columns,
            ") VALUES (",
            &places[1..],
            ")",
        ]
        .concat();
        let values = values.iter().map(|value| ToSqlOutput::Borrowed(value.value()));
        self.database.prepare_cached(&sql)?.insert(params_from_iter(values)).map(i64::cast_unsigned)
    }
}
