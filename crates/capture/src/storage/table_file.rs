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
use parquet::file::statistics::Statistics;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schema::{Column, ColumnKind, Text, Values};

use super::checksum::{Checksums, crc32};
use super::column_reader::Chunk;
use super::footer::{self, Index, TAIL_BYTES};
use crate::scan::Bounds;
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
        let mut add = |word: Box<[u8]>| {
            texts.entry(word).or_insert_with_key(|word| strings.intern_bytes(word));
        };
        if let Some(listed) = self.index.texts.take() {
            listed.into_iter().for_each(|text| add(text.into_bytes().into()));
            return Ok(texts);
        }
        let is_text = |&column: &usize| self.columns[column].kind == ColumnKind::Text;
        let columns: Vec<usize> = (0..self.columns.len()).filter(is_text).collect();
        for groups in Vec::from_iter(0..self.group_count()).chunks(rayon::current_num_threads()) {
            let words = groups.par_iter().map(|&group| self.decode(group, &columns, Chunk::words));
            let words: Vec<_> = words.collect::<Result<_, _>>()?;
            words.into_iter().flatten().flatten().flatten().for_each(&mut add);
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

    /// By Parquet's own statistics, where they are enough to tell.
    pub fn stated_bounds(&self, group: usize, column: &Column) -> Option<Bounds> {
        let Some(chunk) = self.chunk(group, column) else {
            return Some(Bounds::of(column, [(!column.optional).then_some(0)].into_iter()));
        };
        let Statistics::Int64(stated) = chunk.statistics()? else { return None };
        let ends = [stated.min_opt()?, stated.max_opt()?].map(|&end| u64::try_from(end).ok());
        let bounds = Bounds::of(column, ends.into_iter());
        (!bounds.has_unknown && stated.null_count_opt() == Some(0)).then_some(bounds)
    }

    fn chunk(&self, group: usize, column: &Column) -> Option<&ColumnChunkMetaData> {
        let mut chunks = self.metadata.row_group(group).columns().iter();
        chunks.find(|chunk| chunk.column_descr().name() == column.name)
    }

    pub fn read(&self, group: usize, columns: &[usize]) -> Result<Batch, Error> {
        let text = |word: &[u8]| Some(self.texts.get(word)?.index() as u64);
        let (row_count, stored) =
            (self.row_count(group), self.decode(group, columns, |chunk| chunk.decode(text))?);
        let columns = stored.into_iter().zip(columns).map(|(values, &column)| {
            values.unwrap_or_else(|| {
                let present = self.columns[column].optional.then(|| vec![false; row_count]);
                Values { bits: vec![0; row_count], present }
            })
        });
        Ok(Batch { row_count, columns: columns.collect() })
    }

    /// `None` for a column that the file lacks.
    fn decode<T>(
        &self,
        group: usize,
        columns: &[usize],
        decode: impl Fn(Chunk) -> Result<T, ParquetError>,
    ) -> Result<Vec<Option<T>>, Error> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let (row_count, region) = (self.row_count(group), Arc::new(self.region(group)?));
        let decoded = columns.iter().map(|&position| {
            let column = self.columns[position];
            let Some(chunk) = self.chunk(group, &column) else { return Ok(None) };
            let pages = SerializedPageReader::new(region.clone(), chunk, row_count, None)?;
            let pages = pages.collect::<Result<_, _>>()?;
            decode(Chunk { column, stored: chunk.column_descr_ptr(), row_count, pages }).map(Some)
        });
        decoded.collect::<Result<_, _>>().map_err(|cause| Error::damaged(&self.path, cause))
    }

    fn region(&self, group: usize) -> Result<Region, Error> {
        let (mut start, mut end) = (self.bytes, 0);
        for chunk in self.metadata.row_group(group).columns() {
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
