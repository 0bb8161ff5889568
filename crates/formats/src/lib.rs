//! Readers and writers of other profilers' files.
