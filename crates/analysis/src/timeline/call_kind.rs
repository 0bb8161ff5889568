//! What a CUDA or HIP call does, going by its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Launch,
    Copy,
    Synchronize,
    /// Not the stream-ordered kind, which comes from a pool.
    Allocate,
    /// This also waits for the device.
    Free,
    Other,
}

impl CallKind {
    pub fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if !name.starts_with("cu") && !name.starts_with("hip") {
            Self::Other
        } else if has(&["Launch"]) {
            Self::Launch
        } else if has(&["Synchronize"]) {
            Self::Synchronize
        } else if has(&["Graph"]) {
            Self::Other
        } else if has(&["Memcpy"]) {
            Self::Copy
        } else if has(&["Async"]) {
            Self::Other
        } else if has(&["Malloc", "MemAlloc", "HostAlloc", "HostRegister", "MemCreate"]) {
            Self::Allocate
        } else if has(&["Free", "HostUnregister", "MemRelease"]) {
            Self::Free
        } else {
            Self::Other
        }
    }
}
