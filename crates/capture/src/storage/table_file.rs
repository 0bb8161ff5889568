//! A table's Parquet file, read one row group at a time. Columns are matched by name; one that the
//! file lacks has its default.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use rustc_hash::FxHashMap;
use schema::{Column, ColumnKind, Text, Values};

use super::checksum::{Checksums, crc32};
use super::column_reader::Chunk;
use super::footer::{self, Index, TAIL_BYTES};
use crate::{Batch, Error, Strings};

/// A file up to this size is checked whole when it is opened, and a larger one as it is read.
const CHECKED_WHOLE_BYTES: u64 = 4 << 20;
const WRONG_CHECKSUM: &str = "its checksum differs from the one in process.json";

pub(super) struct TableFile {
    pub path: PathBuf,
    /// Only a file with no name is kept open: a large job has more tables than descriptors.
    pub nameless: Option<File>,
    pub columns: &'static [Column],
    pub index: Index,
    metadata: ParquetMetaData,
    bytes: u64,
    texts: FxHashMap<Box<[u8]>, Text>,
}

impl TableFile {
    /// Adds the table's texts to `strings`. Without checksums the file is one that was just made.
    pub fn open(
        path: PathBuf,
        file: File,
        checksums: Option<Checksums>,
        columns: &'static [Column],
        strings: &mut Strings,
    ) -> Result<Self, Error> {
        let bytes = file.metadata().map_err(Error::reading(&path))?.len();
        let footer = footer::read(&file).map_err(Error::reading(&path))?;
        let is_sound = match checksums {
            Some(Checksums { footer: Some(expected), .. }) if bytes > CHECKED_WHOLE_BYTES => {
                footer.as_deref().map(crc32fast::hash) == Some(expected)
            }
            Some(expected) => crc32(&file).map_err(Error::reading(&path))? == expected.file,
            None => true,
        };
        let footer = footer.filter(|_| is_sound);
        let footer = footer.ok_or_else(|| Error::damaged(&path, WRONG_CHECKSUM))?;
        let metadata = ParquetMetaDataReader::decode_metadata(&footer[..footer.len() - TAIL_BYTES])
            .map_err(|cause| Error::damaged(&path, cause))?;
        let index = Index::of(&metadata).map_err(|cause| Error::damaged(&path, cause))?;
        let (nameless, texts) = (checksums.is_none().then_some(file), FxHashMap::default());
        let mut table = Self { path, nameless, columns, index, metadata, bytes, texts };
        table.texts = table.intern_texts(strings)?;
        Ok(table)
    }

    fn intern_texts(&mut self, strings: &mut Strings) -> Result<FxHashMap<Box<[u8]>, Text>, Error> {
        let mut texts = FxHashMap::default();
        let mut add = |word: &[u8]| {
            texts.entry(word.into()).or_insert_with(|| strings.intern_bytes(word));
            Some(0)
        };
        let is_text = |&column: &usize| self.columns[column].kind == ColumnKind::Text;
        let columns: Vec<usize> = (0..self.columns.len()).filter(is_text).collect();
        if let Some(listed) = self.index.texts.take() {
            listed.iter().for_each(|text| _ = add(text.as_bytes()));
        } else if !columns.is_empty() {
            for group in 0..self.group_count() {
                self.decode(group, &columns, &mut add)?;
            }
        }
        Ok(texts)
    }

    pub fn group_count(&self) -> usize {
        self.metadata.num_row_groups()
    }

    pub fn row_count(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows().clamp(0, u32::MAX.into()) as usize
    }

    pub fn stored_bytes(&self, group: usize) -> u64 {
        self.bytes * self.row_count(group) as u64
            / self.metadata.file_metadata().num_rows().max(1) as u64
    }

    pub fn read(&self, group: usize, columns: &[usize]) -> Result<Batch, Error> {
        self.decode(group, columns, &mut |word| Some(self.texts.get(word)?.index() as u64))
    }

    fn decode(
        &self,
        group: usize,
        columns: &[usize],
        text: &mut dyn FnMut(&[u8]) -> Option<u64>,
    ) -> Result<Batch, Error> {
        let (row_count, chunks) = (self.row_count(group), self.metadata.row_group(group).columns());
        if columns.is_empty() {
            return Ok(Batch { row_count, columns: Vec::new() });
        }
        let region = Arc::new(self.region(group, chunks)?);
        let values = columns.iter().map(|&position| {
            let column = self.columns[position];
            let is_ours = |chunk: &&ColumnChunkMetaData| chunk.column_descr().name() == column.name;
            let Some(chunk) = chunks.iter().find(is_ours) else {
                let present = column.optional.then(|| vec![false; row_count]);
                return Ok(Values { bits: vec![0; row_count], present });
            };
            let pages = SerializedPageReader::new(region.clone(), chunk, row_count, None)?;
            let pages = pages.collect::<Result<_, _>>()?;
            Chunk { column, stored: chunk.column_descr_ptr(), row_count, pages }.decode(&mut *text)
        });
        let columns = values.collect::<Result<_, ParquetError>>();
        Ok(Batch {
            row_count,
            columns: columns.map_err(|cause| Error::damaged(&self.path, cause))?,
        })
    }

    fn region(&self, group: usize, chunks: &[ColumnChunkMetaData]) -> Result<Region, Error> {
        let (mut start, mut end) = (self.bytes, 0);
        for chunk in chunks {
            let first = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
            start = start.min(first);
            end = first.saturating_add(chunk.compressed_size() as u64).max(end);
        }
        if !(start..=self.bytes).contains(&end) {
            return Err(Error::damaged(&self.path, "a row group lies outside it"));
        }
        let mut bytes = vec![0; (end - start) as usize];
        let read = match &self.nameless {
            Some(file) => file.read_exact_at(&mut bytes, start),
            None => File::open(&self.path).and_then(|file| file.read_exact_at(&mut bytes, start)),
        };
        read.map_err(Error::reading(&self.path))?;
        if self.index.checksums.get(group).is_some_and(|&sum| sum != crc32fast::hash(&bytes)) {
            return Err(Error::damaged(&self.path, "a row group's checksum is wrong"));
        }
        Ok(Region { start, bytes: bytes.into() })
    }
}

/// A part of a file, addressed as in the file.
struct Region {
    start: u64,
    bytes: Bytes,
}

impl Length for Region {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Region {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(self.get_bytes(start, self.len().saturating_sub(start) as usize)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes.get_bytes(start.saturating_sub(self.start), length)
    }
}
