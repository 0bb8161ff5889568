//! SQL over a capture, held against plain SQLite over a copy of its rows.

mod pushdown;
mod statistics;
mod twins;
