//! A [`Relation`] as SQLite sees it.

use std::cell::RefCell;
use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rusqlite::types::ToSqlOutput;
use rusqlite::vtab::{
    Context, CreateVTab, Filters, IndexConstraintOp as Operator, IndexInfo, VTab, VTabConnection,
    VTabCursor, VTabKind, read_only_module, sqlite3_vtab, sqlite3_vtab_cursor,
};
use rusqlite::{Connection, Error, Result};
use rustc_hash::FxHashMap;

use super::index::{Index, Plan};
use super::relation::{Part, Relation};
use crate::Capture;

pub fn register(connection: &Connection, capture: Arc<Capture>) -> Result<()> {
    connection.create_module("capture", read_only_module::<VirtualTable>(), Some(capture))
}

#[repr(C)]
struct VirtualTable {
    base: sqlite3_vtab,
    source: Rc<Source>,
}

struct Source {
    relation: Relation,
    /// By plan. A plan's first lookup only leaves `None` here and scans, which is cheaper than
    /// an index that is used once.
    indexes: RefCell<FxHashMap<String, Option<Rc<Index>>>>,
}

impl Source {
    fn index(&self, plan: &str) -> Option<Rc<Index>> {
        let mut indexes = self.indexes.borrow_mut();
        let Some(index) = indexes.get_mut(plan) else {
            indexes.insert(plan.to_owned(), None);
            return None;
        };
        if index.is_none() {
            *index = Some(Rc::new(Index::new(&self.relation, serde_json::from_str(plan).ok()?)));
        }
        index.clone()
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl<'a> VTab<'a> for VirtualTable {
    type Aux = Arc<Capture>;
    type Cursor = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        capture: Option<&Arc<Capture>>,
        arguments: &[&[u8]],
    ) -> Result<(String, Self)> {
        let name = String::from_utf8_lossy(arguments[2]);
        let relation = capture.and_then(|capture| Relation::new(capture.clone(), &name));
        let relation =
            relation.ok_or_else(|| Error::ModuleError(format!("no such table: {name}")))?;
        let attributes = relation.attributes.iter();
        let columns: Vec<_> =
            attributes.map(|column| format!("\"{}\" {}", column.name, column.sql_type())).collect();
        let source = Rc::new(Source { relation, indexes: RefCell::default() });
        Ok((
            format!("create table x({})", columns.join(",")),
            Self { base: sqlite3_vtab::default(), source },
        ))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<()> {
        let relation = &self.source.relation;
        let (plan, constraints) = plan(relation, info);
        for (&constraint, argument) in constraints.iter().zip(1..) {
            info.constraint_usage(constraint).set_argv_index(argument);
        }
        if !constraints.is_empty() {
            info.set_idx_str(&serde_json::json!(plan).to_string());
        }
        let rows = expected_rows(relation, &plan);
        info.set_estimated_rows(rows.ceil() as i64);
        info.set_estimated_cost(rows + 1.0);
        Ok(())
    }

    fn open(&'a mut self) -> Result<Cursor<'a>> {
        let base = sqlite3_vtab_cursor::default();
        Ok(Cursor { base, source: &self.source, index: None, remaining: 0..0, current: None })
    }
}

impl CreateVTab<'_> for VirtualTable {
    const KIND: VTabKind = VTabKind::Default;
}

/// A plan, and the positions of the constraints that it uses.
fn plan(relation: &Relation, info: &IndexInfo) -> (Plan, Vec<usize>) {
    let (mut equal, mut lower, mut upper) = (Vec::new(), Vec::new(), Vec::new());
    for (position, constraint) in info.constraints().enumerate() {
        let Ok(attribute) = usize::try_from(constraint.column()) else { continue };
        let is_text = relation.attributes[attribute].is_text();
        let list = match constraint.operator() {
            _ if !constraint.is_usable() => continue,
            _ if is_text && !info.collation(position).is_ok_and(|name| name == "BINARY") => {
                continue;
            }
            Operator::SQLITE_INDEX_CONSTRAINT_EQ => &mut equal,
            _ if is_text => continue,
            Operator::SQLITE_INDEX_CONSTRAINT_GT | Operator::SQLITE_INDEX_CONSTRAINT_GE => {
                &mut lower
            }
            Operator::SQLITE_INDEX_CONSTRAINT_LT | Operator::SQLITE_INDEX_CONSTRAINT_LE => {
                &mut upper
            }
            _ => continue,
        };
        list.push((attribute, position));
    }
    let on = |list: &[(usize, usize)], attribute| {
        list.iter().find(|(bounded, _)| Some(*bounded) == attribute).copied()
    };
    let two_sided = lower.iter().find(|(attribute, _)| on(&upper, Some(*attribute)).is_some());
    let bounded = two_sided.or(lower.first()).or(upper.first()).map(|&(attribute, _)| attribute);
    let (lower, upper) = (on(&lower, bounded), on(&upper, bounded));
    let plan = Plan {
        equal: equal.iter().map(|&(attribute, _)| attribute).collect(),
        bounded,
        has_lower: lower.is_some(),
        has_upper: upper.is_some(),
    };
    (plan, equal.into_iter().chain(lower).chain(upper).map(|(_, position)| position).collect())
}

fn expected_rows(relation: &Relation, plan: &Plan) -> f64 {
    let rows = relation.row_count() as f64;
    let distinct_values = |&attribute: &usize| match relation.attributes[attribute].name {
        "id" | "correlation_id" | "dispatch_id" | "start_ns" | "end_ns" => rows.max(1.0),
        "pid" | "rank" | "host" | "process" | "device" | "stream" | "thread_id" => 1.5,
        _ => 10.0,
    };
    let narrowing = match (plan.has_lower, plan.has_upper) {
        (true, true) => rows.max(4.0),
        (false, false) => 1.0,
        _ => 2.0,
    };
    (rows / narrowing / plan.equal.iter().map(distinct_values).product::<f64>()).max(1.0)
}

#[repr(C)]
struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    source: &'a Source,
    index: Option<Rc<Index>>,
    /// Entries of the index, or without one, rows.
    remaining: Range<usize>,
    current: Option<(Part<'a>, usize)>,
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&str>, values: &Filters) -> Result<()> {
        let relation = &self.source.relation;
        self.index = plan.and_then(|plan| self.source.index(plan));
        self.remaining = match &self.index {
            Some(index) => index.find(relation, &values.iter().collect::<Vec<_>>()),
            None => 0..relation.row_count(),
        };
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        let last = self.current.map(|(part, _)| part);
        self.current = self.remaining.next().map(|next| {
            let row = self.index.as_ref().map_or(next, |index| index.row(next));
            (self.source.relation.part_with(row, last), row)
        });
        Ok(())
    }

    fn eof(&self) -> bool {
        self.current.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let value = self.current.map(|(part, row)| part.value(row, column as usize));
        context.set_result(&value.map(ToSqlOutput::Borrowed))
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.current.map_or(0, |(_, row)| row as i64))
    }
}
