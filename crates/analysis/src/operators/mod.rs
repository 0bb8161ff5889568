//! Which operator, and which line of the user's code, each kernel came from.

mod attributions;
mod calls;
mod filter;
mod tables;
mod tree;

pub use attributions::{Attributions, Location, location, outwards, path};
pub use filter::{Backend, BadGlob, OperatorFilter};
pub use tables::{folded_stacks, kernel_table, milliseconds, summary_table, tree_table};
pub use tree::{Leaf, Node, Root, Step, Times, Tree};
