//! Record layouts, and the crash-safe file that carries them out of a profiled program.

mod encoding;
mod field;
mod row;
pub mod rows;

pub use field::{ColumnKind, Field, Text};
pub use row::{Column, Row, Table};
