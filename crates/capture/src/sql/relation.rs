//! One table of every process, with the columns that SQL adds to it.

use std::cell::OnceCell;
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rustc_hash::FxHashMap;

use crate::{Capture, ColumnKind, Launch, Process, Row, Table, Tables, Text};

/// Other tables refer to the rows of these by position.
const NUMBERED_TABLES: [&str; 3] = ["launches", "operators", "instructions"];

#[derive(Clone, Copy)]
enum Source {
    Stored(usize),
    Launch(usize),
    Duration { start: usize, end: usize },
    KernelName { dispatch: usize },
    Position,
    Pid,
    Rank,
    Host,
    Process,
}

pub struct Attribute {
    pub name: &'static str,
    kind: ColumnKind,
    source: Source,
}

impl Attribute {
    pub fn is_text(&self) -> bool {
        matches!(self.kind, ColumnKind::Text | ColumnKind::Label(_))
    }

    pub fn sql_type(&self) -> &'static str {
        match self.kind {
            ColumnKind::Integer | ColumnKind::Boolean => "integer",
            ColumnKind::Real => "real",
            ColumnKind::Text | ColumnKind::Label(_) => "text",
        }
    }
}

/// Rows are numbered through all processes.
pub struct Relation {
    capture: Arc<Capture>,
    /// The table's position in [`Tables::all`].
    table: usize,
    pub attributes: Vec<Attribute>,
    /// The number of each process's first row, then the row count.
    first_rows: Vec<usize>,
    kernel_names: Vec<OnceCell<FxHashMap<u32, Text>>>,
}

/// The rows of one process.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    relation: &'a Relation,
    position: usize,
    process: &'a Process,
    table: &'a dyn Table,
}

impl Relation {
    pub fn new(capture: Arc<Capture>, name: &str) -> Option<Self> {
        let empty = Tables::default();
        let tables = empty.all();
        let table = tables.iter().position(|&(table, _)| table == name)?;
        let mut first_rows = vec![0];
        for (position, process) in capture.processes.iter().enumerate() {
            first_rows.push(first_rows[position] + process.tables.all()[table].1.row_count());
        }
        let kernel_names = vec![OnceCell::new(); capture.processes.len()];
        let attributes = attributes(name, tables[table].1);
        Some(Self { capture, table, attributes, first_rows, kernel_names })
    }

    pub fn row_count(&self) -> usize {
        self.first_rows[self.capture.processes.len()]
    }

    /// The part that holds `row`, which is `last` if that does.
    pub fn part_with<'a>(&'a self, row: usize, last: Option<Part<'a>>) -> Part<'a> {
        last.filter(|part| part.rows().contains(&row)).unwrap_or_else(|| {
            let position = self.first_rows.partition_point(|&first| first <= row) - 1;
            let process = &self.capture.processes[position];
            Part { relation: self, position, process, table: process.tables.all()[self.table].1 }
        })
    }
}

impl<'a> Part<'a> {
    fn rows(&self) -> std::ops::Range<usize> {
        self.relation.first_rows[self.position]..self.relation.first_rows[self.position + 1]
    }

    pub fn value(&self, row: usize, attribute: usize) -> ValueRef<'a> {
        let (row, process) = (row - self.rows().start, self.process);
        let attribute = &self.relation.attributes[attribute];
        let stored = |column| self.table.bits(row, column);
        let bits = match attribute.source {
            Source::Stored(column) => stored(column),
            Source::Launch(column) => process.launch(&process.tables.kernels[row]).get(column),
            Source::Duration { start, end } => {
                stored(end).zip(stored(start)).map(|(end, start)| end.saturating_sub(start))
            }
            Source::KernelName { dispatch } => stored(dispatch).and_then(|id| self.kernel_name(id)),
            Source::Position => Some(row as u64),
            Source::Pid => Some(process.info.pid.into()),
            Source::Rank => process.info.rank.map(u64::from),
            Source::Host => return process.info.host.as_str().into(),
            Source::Process => Some(self.position as u64),
        };
        bits.map_or(ValueRef::Null, |bits| match attribute.kind {
            ColumnKind::Integer | ColumnKind::Boolean => ValueRef::Integer(bits.cast_signed()),
            ColumnKind::Real => ValueRef::Real(f64::from_bits(bits)),
            ColumnKind::Text => process.strings[Text::from_index(bits as usize)].into(),
            ColumnKind::Label(labels) => labels[bits as usize].into(),
        })
    }

    fn kernel_name(&self, dispatch_id: u64) -> Option<u64> {
        let names = self.relation.kernel_names[self.position].get_or_init(|| {
            let kernels = self.process.tables.kernels.iter();
            kernels.map(|kernel| (kernel.dispatch_id, self.process.launch(kernel).name)).collect()
        });
        names.get(&(dispatch_id as u32)).map(|name| name.index() as u64)
    }
}

fn attributes(name: &str, table: &dyn Table) -> Vec<Attribute> {
    let mut attributes: Vec<Attribute> = Vec::new();
    let mut add = |name, kind, source| {
        if attributes.iter().all(|attribute| attribute.name != name) {
            attributes.push(Attribute { name, kind, source });
        }
    };
    if NUMBERED_TABLES.contains(&name) {
        add("id", ColumnKind::Integer, Source::Position);
    }
    let launch_columns = if name == "kernels" { Launch::COLUMNS } else { &[] };
    let launch_columns = || launch_columns.iter().enumerate();
    for (position, column) in launch_columns().filter(|(_, column)| column.name == "name") {
        add(column.name, column.kind, Source::Launch(position));
    }
    if let Some(dispatch) = table.column_named("dispatch_id").filter(|_| name != "kernels") {
        add("kernel", ColumnKind::Text, Source::KernelName { dispatch });
    }
    for (position, column) in table.columns().iter().enumerate() {
        add(column.name, column.kind, Source::Stored(position));
        if let ("end_ns", Some(start)) = (column.name, table.column_named("start_ns")) {
            add("duration_ns", ColumnKind::Integer, Source::Duration { start, end: position });
        }
    }
    for (position, column) in launch_columns() {
        add(column.name, column.kind, Source::Launch(position));
    }
    add("pid", ColumnKind::Integer, Source::Pid);
    add("rank", ColumnKind::Integer, Source::Rank);
    add("host", ColumnKind::Text, Source::Host);
    add("process", ColumnKind::Integer, Source::Process);
    attributes
}
