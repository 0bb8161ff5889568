//! Which operator, and which line of the user's code, each kernel came from.

mod calls;
mod filter;
mod location;
mod roles;
mod tables;
mod tree;

pub use capture::Attributions;
pub use filter::{Backend, BadGlob, OperatorFilter};
pub use location::{Location, location, outwards, path};
pub use roles::{Pass, Roles};
pub use tables::{folded_stacks, kernel_table, milliseconds, summary_table, tree_table};
pub use tree::{Leaf, Node, Root, Step, Times, Tree};
