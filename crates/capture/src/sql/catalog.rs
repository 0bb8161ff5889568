//! What the tables of one database share.

use std::sync::{Arc, OnceLock};

use rusqlite::types::ValueRef;

use super::SqlError;
use super::attribute::Type;
use crate::{Capture, ColumnKind, Kernel, Record, Role, Row, Strings, Tables, Text, TimeRange};

pub struct Catalog {
    pub capture: Arc<Capture>,
    /// Every text of every process, so that equal texts have equal bits.
    pub strings: Strings,
    /// By process, then by that process's [`Text`].
    texts: Vec<Vec<Text>>,
    kernel_names: Vec<OnceLock<Result<KernelNames, SqlError>>>,
}

/// The name of each dispatch, in the order of their ids.
pub struct KernelNames(Vec<(u32, Text)>);

impl KernelNames {
    pub fn get(&self, dispatch_id: u32) -> Option<Text> {
        let (id, name) = *self.0[..self.0.partition_point(|&(id, _)| id <= dispatch_id)].last()?;
        (id == dispatch_id).then_some(name)
    }
}

impl Catalog {
    pub fn new(capture: Arc<Capture>) -> Self {
        let mut strings = Strings::default();
        for column in Tables::default().all().iter().flat_map(|(_, table)| table.columns()) {
            if let ColumnKind::Label(labels) = column.kind {
                labels.iter().for_each(|label| _ = strings.intern(label));
            }
        }
        let texts = capture.processes.iter().map(|process| {
            strings.intern(&process.info.host);
            process.strings.iter().map(|(_, string)| strings.intern(string)).collect()
        });
        let texts = texts.collect();
        let kernel_names = capture.processes.iter().map(|_| OnceLock::new()).collect();
        Self { capture, strings, texts, kernel_names }
    }

    pub fn value(&self, sql_type: Type, bits: Option<u64>) -> ValueRef<'_> {
        bits.map_or(ValueRef::Null, |bits| match sql_type {
            Type::Integer => ValueRef::Integer(bits.cast_signed()),
            Type::Real => ValueRef::Real(f64::from_bits(bits)),
            Type::Text => self.strings[Text::from_index(bits as usize)].into(),
        })
    }

    /// `None` for a string that no table holds.
    pub fn bits_of(&self, string: &str) -> Option<u64> {
        self.strings.find(string).map(|text| text.index() as u64)
    }

    /// Rewrites the texts or labels of one process as the catalog's texts.
    pub fn adopt(&self, process: usize, kind: ColumnKind, bits: &mut [u64]) {
        match kind {
            ColumnKind::Text => {
                let texts = &self.texts[process];
                bits.iter_mut().for_each(|bits| *bits = texts[*bits as usize].index() as u64);
            }
            ColumnKind::Label(labels) => {
                let texts: Vec<_> = labels.iter().filter_map(|label| self.bits_of(label)).collect();
                bits.iter_mut().for_each(|bits| *bits = texts[*bits as usize]);
            }
            ColumnKind::Integer | ColumnKind::Real | ColumnKind::Boolean => {}
        }
    }

    pub fn kernel_names(&self, process: usize) -> Result<&KernelNames, SqlError> {
        let names = self.kernel_names[process].get_or_init(|| self.read_kernel_names(process));
        names.as_ref().map_err(Clone::clone)
    }

    /// On one thread: a pool's thread that waits for others could be handed work that waits for it.
    fn read_kernel_names(&self, process: usize) -> Result<KernelNames, SqlError> {
        let process = &self.capture.processes[process];
        let kernels = process.table(Kernel::TABLE);
        let with = |role| Kernel::COLUMNS.iter().position(|column| column.role == role);
        let roles = [Role::Dispatch, Role::Position(crate::Launch::TABLE)];
        let columns: Vec<usize> = roles.into_iter().filter_map(with).collect();
        let mut names = Vec::with_capacity(kernels.row_count());
        for group in 0..kernels.group_count() {
            let batch = kernels.read(group, &columns, TimeRange::ALL)?;
            let pairs = batch.columns[0].bits.iter().zip(&batch.columns[1].bits);
            let launches = &process.tables.launches;
            names.extend(pairs.map(|(&id, &launch)| (id as u32, launches[launch as usize].name)));
        }
        names.sort_by_key(|&(id, _)| id);
        Ok(KernelNames(names))
    }
}
