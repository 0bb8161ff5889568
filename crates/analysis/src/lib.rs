//! Questions asked of a capture, answered as typed tables.
