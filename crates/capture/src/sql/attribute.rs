//! The columns of a table in SQL: its own, and those that save a join.

use crate::{Column, ColumnKind, Kernel, Launch, Record, Role, Row, Tables};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Integer,
    Real,
    Text,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Real => "real",
            Self::Text => "text",
        }
    }
}

/// Every number in it is a position among the columns of a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Stored(usize),
    Launch { id: usize, column: usize },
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
    pub kind: ColumnKind,
    pub source: Source,
}

impl Attribute {
    pub fn sql_type(&self) -> Type {
        match self.kind {
            ColumnKind::Integer | ColumnKind::Boolean => Type::Integer,
            ColumnKind::Real => Type::Real,
            ColumnKind::Text | ColumnKind::Label(_) => Type::Text,
        }
    }

    /// Whether few rows share a value.
    pub fn is_identifier(&self) -> bool {
        ["id", "correlation_id", "dispatch_id", "graph_node_id"].contains(&self.name)
    }

    pub fn all(table: &'static str, columns: &[Column]) -> Vec<Self> {
        let mut attributes: Vec<Self> = Vec::new();
        let mut add = |name, kind, source| {
            if attributes.iter().all(|attribute| attribute.name != name) {
                attributes.push(Self { name, kind, source });
            }
        };
        let with = |role| columns.iter().position(|column| column.role == role);
        if is_referred_to(table) {
            add("id", ColumnKind::Integer, Source::Position);
        }
        let of_launch = with(Role::Position(Launch::TABLE)).into_iter().flat_map(|id| {
            let columns = Launch::COLUMNS.iter().enumerate();
            columns.map(move |(column, own)| (own, Source::Launch { id, column }))
        });
        for (column, source) in of_launch.clone().filter(|(column, _)| column.name == "name") {
            add(column.name, column.kind, source);
        }
        if let Some(dispatch) = with(Role::Dispatch).filter(|_| table != Kernel::TABLE) {
            add("kernel", ColumnKind::Text, Source::KernelName { dispatch });
        }
        for (position, column) in columns.iter().enumerate() {
            add(column.name, column.kind, Source::Stored(position));
            if let (Role::End, Some(start)) = (column.role, with(Role::Start)) {
                add("duration_ns", ColumnKind::Integer, Source::Duration { start, end: position });
            }
        }
        for (column, source) in of_launch {
            add(column.name, column.kind, source);
        }
        add("pid", ColumnKind::Integer, Source::Pid);
        add("rank", ColumnKind::Integer, Source::Rank);
        add("host", ColumnKind::Text, Source::Host);
        add("process", ColumnKind::Integer, Source::Process);
        attributes
    }
}

fn is_referred_to(table: &'static str) -> bool {
    let tables = Tables::default();
    let mut columns = tables.all().into_iter().flat_map(|(_, table)| table.columns());
    columns.any(|column| column.role == Role::Position(table))
}
