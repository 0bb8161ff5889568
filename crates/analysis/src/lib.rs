//! Questions asked of a capture, answered as typed tables.

mod kernel_label;
mod table;
pub mod units;

pub use kernel_label::{kernel_label, kernel_tag};
pub use table::{Audience, Cell, Column, Kind, Table};
