//! Record layouts, and the crash-safe file that carries them out of a profiled program.

mod counter_settings;
mod demangle;
mod encoding;
mod field;
mod row;
pub mod rows;

pub use counter_settings::{CounterPlan, CounterSettings, DispatchFilter, Schedule};
pub use demangle::demangle;
pub use field::{ColumnKind, Field, Text};
pub use row::{Column, Row, Table};
