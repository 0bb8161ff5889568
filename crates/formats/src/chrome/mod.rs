//! Chrome's trace events, the JSON that PyTorch, JAX and `rocprof` each fill in their own way.

mod event;
mod scanner;
mod value;
mod walk;

pub(crate) use event::arguments;
pub use event::{Event, Wanted};
pub use value::Raw;
pub use walk::{Dialect, Flaws, read};

pub fn is_trace(source: &crate::Source) -> bool {
    let has = |key| source.head_contains(key);
    match source.text_head().trim_ascii_start().first() {
        Some(b'{') => has("\"traceEvents\""),
        Some(b'[') => has("\"ph\"") && has("\"ts\""),
        _ => false,
    }
}
