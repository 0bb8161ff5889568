//! Promises about the project as a whole: its installation, its manual, its layers, and old captures.

mod installation;
mod layers;
mod manual;
mod stored_captures;
#[path = "../support/mod.rs"]
mod support;
