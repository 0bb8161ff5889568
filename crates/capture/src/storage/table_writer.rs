//! A table as a Parquet file that makes sense without warpwave, written a batch at a time.

use std::fs::File;
use std::io;

use indexmap::IndexSet;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use schema::rows::{Launch, Record};
use schema::{Column, ColumnKind, Field, Role, Text, Values};

use super::column_writer;
use super::footer::Index;
use crate::scan::{Bounds, is_key};
use crate::{Batch, Process};

/// More strings than this are found by reading their columns, to keep the footer small.
const LISTED_TEXTS: usize = 1 << 14;
/// Parquet allows 32,767 row groups, so after every so many they double in size.
const GROUPS_OF_A_SIZE: usize = 1 << 11;

pub(super) struct TableWriter {
    writer: SerializedFileWriter<File>,
    own: &'static [Column],
    added: Vec<Added>,
    /// The rows of the next group.
    pending: Vec<Values>,
    index: Index,
    texts: IndexSet<u64, FxBuildHasher>,
}

type Derive = dyn Fn(&[Values], &Process) -> Values + Send + Sync;

/// A column that saves other tools a join. Ours never reads it.
struct Added {
    column: Column,
    values: Box<Derive>,
}

impl Added {
    fn new<F: Field>(
        name: &'static str,
        value: impl Fn(&[Values], &Process, usize) -> F + Send + Sync + 'static,
    ) -> Self {
        let values = move |own: &[Values], process: &Process| {
            (0..own[0].bits.len()).map(|row| value(own, process, row).to_bits()).collect()
        };
        let column = Column { name, kind: F::KIND, optional: F::OPTIONAL, role: Role::Plain };
        Self { column, values: Box::new(values) }
    }

    fn of_launch<F: Field + 'static>(name: &'static str, id: usize, get: fn(&Launch) -> F) -> Self {
        Self::new(name, move |own, process, row| {
            get(&process.tables.launches[own[id].bits[row] as usize])
        })
    }

    fn all(columns: &[Column]) -> Vec<Self> {
        let with = |role| columns.iter().position(|column| column.role == role);
        let mut all = Vec::new();
        if let Some((start, end)) = with(Role::Start).zip(with(Role::End)) {
            all.push(Self::new("duration_ns", move |own, _, row| {
                own[end].bits[row].saturating_sub(own[start].bits[row])
            }));
        }
        if let Some(id) = with(Role::Position(Launch::TABLE)) {
            all.push(Self::of_launch("name", id, |launch| launch.name));
            all.push(Self::of_launch("device", id, |launch| launch.device));
            all.push(Self::of_launch("stream", id, |launch| launch.stream));
        }
        all.push(Self::new("pid", |_, process, _| process.info.pid));
        all.push(Self::new("rank", |_, process, _| process.info.rank));
        all
    }
}

impl TableWriter {
    /// A file that only warpwave will read needs no more than the table's `own` columns.
    pub fn new(file: File, own: &'static [Column], is_for_others: bool) -> io::Result<Self> {
        let added = if is_for_others { Added::all(own) } else { Vec::new() };
        let all: Vec<_> = own.iter().copied().chain(added.iter().map(|one| one.column)).collect();
        let (schema, properties) = (column_writer::schema(&all)?, column_writer::properties(&all));
        let writer = SerializedFileWriter::new(file, schema, properties)?;
        let (index, texts) = Default::default();
        Ok(Self { writer, own, added, pending: vec![Values::default(); own.len()], index, texts })
    }

    /// `batch` has all of the table's columns.
    pub fn push(&mut self, batch: Batch, process: &Process) -> io::Result<()> {
        self.pending.iter_mut().zip(batch.columns).for_each(|(column, more)| column.append(more));
        loop {
            let doublings = self.index.checksums.len() / GROUPS_OF_A_SIZE;
            let rows = crate::scan::batch_rows() << doublings;
            if self.pending[0].bits.len() < rows {
                return Ok(());
            }
            let group = self.pending.iter_mut().map(|column| column.take_first(rows)).collect();
            self.write_group(group, process)?;
        }
    }

    pub fn finish(mut self, process: &Process) -> io::Result<File> {
        if !self.pending[0].bits.is_empty() {
            let group = std::mem::take(&mut self.pending);
            self.write_group(group, process)?;
        }
        // The strings of one group are as quickly had from the group.
        if self.texts.len() <= LISTED_TEXTS && self.index.checksums.len() > 1 {
            let text = |&bits: &u64| process.strings[Text::from_index(bits as usize)].to_owned();
            self.index.texts = Some(self.texts.iter().map(text).collect());
        }
        self.writer.append_key_value_metadata(self.index.to_pair()?);
        self.writer.finish()?;
        self.writer.inner().try_clone()
    }

    fn write_group(&mut self, own: Vec<Values>, process: &Process) -> io::Result<()> {
        self.note(&own);
        let (stored, properties) = (self.writer.schema_descr(), self.writer.properties());
        let (own_columns, added) = (self.own, &self.added);
        let chunks = (0..stored.num_columns()).into_par_iter().with_max_len(1).map(|position| {
            let (column, values) = match position.checked_sub(own.len()).map(|at| &added[at]) {
                Some(added) => (&added.column, &(added.values)(&own, process)),
                None => (&own_columns[position], &own[position]),
            };
            let column = (column, stored.column(position));
            column_writer::encode(column, properties, values, &process.strings)
        });
        let chunks: Vec<_> = chunks.collect::<Result<_, _>>()?;
        let (mut group, mut checksum) = (self.writer.next_row_group()?, crc32fast::Hasher::new());
        for (bytes, closed) in chunks {
            checksum.update(&bytes);
            group.append_column(&bytes, closed)?;
        }
        group.close()?;
        self.index.checksums.push(checksum.finalize());
        Ok(())
    }

    fn note(&mut self, group: &[Values]) {
        for (column, values) in self.own.iter().zip(group) {
            if is_key(column) {
                let bounds = self.index.bounds.entry(column.name.into()).or_default();
                bounds.push(Bounds::of(column, values.iter()));
            }
            if column.kind == ColumnKind::Text && self.texts.len() <= LISTED_TEXTS {
                self.texts.extend(values.bits.chunk_by(u64::eq).map(|equal| equal[0]));
            }
        }
    }
}
