//! Terminal and HTML rendering of analyses.

mod data;
mod shown;
mod terminal;

pub use data::{RowWriter, json_rows};
pub use shown::{printable, shown};
pub use terminal::{paragraph, terminal_table};
