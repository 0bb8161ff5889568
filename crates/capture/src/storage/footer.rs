//! The end of a Parquet file, and what warpwave adds there so that a part can be read alone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parquet::file::metadata::{KeyValue, ParquetMetaData};
use serde::{Deserialize, Serialize};

use crate::scan::Bounds;

const INDEX_KEY: &str = "warpwave";
/// The footer's length, and `PAR1`.
pub(super) const TAIL_BYTES: usize = 8;

/// The first release wrote none. What it lacks is found by reading the columns.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Index {
    /// The CRC-32 of each row group. Parquet's own are neither written nor checked by default.
    pub checksums: Vec<u32>,
    /// By column and row group.
    pub bounds: BTreeMap<String, Vec<Bounds>>,
    /// Every string in the table's own text columns.
    pub texts: Option<Vec<String>>,
}

impl Index {
    pub fn of(metadata: &ParquetMetaData) -> serde_json::Result<Self> {
        let mut pairs = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let json = pairs.find(|pair| pair.key == INDEX_KEY).and_then(|pair| pair.value.as_ref());
        json.map_or(Ok(Self::default()), |json| serde_json::from_str(json))
    }

    pub fn to_pair(&self) -> io::Result<KeyValue> {
        Ok(KeyValue::new(INDEX_KEY.into(), serde_json::to_string(self)?))
    }
}

/// The footer with its tail; `None` if the file is too short to hold what the tail says.
pub(super) fn read(file: &File) -> io::Result<Option<Vec<u8>>> {
    let file_bytes = file.metadata()?.len();
    let Some(tail_start) = file_bytes.checked_sub(TAIL_BYTES as u64) else { return Ok(None) };
    let mut length = [0; 4];
    file.read_exact_at(&mut length, tail_start)?;
    let Some(start) = tail_start.checked_sub(u32::from_le_bytes(length).into()) else {
        return Ok(None);
    };
    let mut footer = vec![0; (file_bytes - start) as usize];
    file.read_exact_at(&mut footer, start)?;
    Ok(Some(footer))
}
