//! Results that take seconds to work out, and stay true. Losing one only costs those seconds.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::run::library;

/// `key` must hold all that the result depends on.
pub struct Entry<'a> {
    pub kind: &'a str,
    pub key: String,
}

impl Entry<'_> {
    fn path(&self) -> Option<PathBuf> {
        let name = format!("{}-{:08x}.json", self.kind, crc32fast::hash(self.key.as_bytes()));
        Some(library::private_folder()?.join(name))
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let (key, value): (String, T) =
            serde_json::from_slice(&fs::read(self.path()?).ok()?).ok()?;
        (key == self.key).then_some(value)
    }

    pub fn store(&self, value: &impl Serialize) {
        let _ = self.path().and_then(|path| {
            let draft = NamedTempFile::new_in(path.parent()?).ok()?;
            fs::write(&draft, serde_json::to_vec(&(&self.key, value)).ok()?).ok()?;
            draft.persist(path).ok()
        });
    }
}
