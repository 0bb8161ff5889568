//! The tables of a recording: their rows, ids, the roles of their columns, and causes of loss.
//!
//! A table is declared once. The journal, Parquet and SQL follow from its columns; cropping,
//! shifting and the check of references follow from their [`Role`]s.
//!
//! ```
//! use warpwave_schema::{TimeRange, rows::{Marker, Tables}};
//!
//! let mut tables = Tables::default();
//! tables.markers.push(Marker { start_ns: 10, end_ns: 25, ..Marker::default() });
//! tables.shift_clock(|time| time + 100);
//! assert_eq!(tables.time_range(), Some(TimeRange { start_ns: 110, end_ns: 125 }));
//! ```

mod by_role;
mod field;
mod role;
mod row;
pub mod rows;
mod table;
mod time_range;
mod values;

pub use field::{ColumnKind, Field, Text};
pub use role::{Role, Scope};
pub use row::{Column, Row};
pub use table::Table;
pub use time_range::{TimeRange, Timed};
pub use values::Values;
