//! A [`Relation`] as SQLite sees it.

use std::sync::Arc;

use rusqlite::vtab::{
    CreateVTab, IndexInfo, VTab, VTabConnection, VTabKind, read_only_module, sqlite3_vtab,
};
use rusqlite::{Connection, Error, Result};

use super::cursor::{Cursor, Source};
use super::plan::{expected_rows, plan};
use super::relation::Relation;

pub fn register(connection: &Connection, relations: &[Arc<Relation>]) -> Result<()> {
    let module = read_only_module::<VirtualTable>();
    connection.create_module("capture", module, Some(relations.to_vec()))?;
    relations.iter().try_for_each(|relation| {
        let name = relation.name;
        connection.execute_batch(&format!("create virtual table \"{name}\" using capture"))
    })
}

#[repr(C)]
struct VirtualTable {
    base: sqlite3_vtab,
    source: Source,
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl<'a> VTab<'a> for VirtualTable {
    type Aux = Vec<Arc<Relation>>;
    type Cursor = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        relations: Option<&Self::Aux>,
        arguments: &[&[u8]],
    ) -> Result<(String, Self)> {
        let name = String::from_utf8_lossy(arguments[2]);
        let relation = relations.and_then(|all| all.iter().find(|relation| relation.name == name));
        let relation =
            relation.ok_or_else(|| Error::ModuleError(format!("no such table: {name}")))?;
        let attributes = relation.attributes.iter();
        let columns: Vec<_> = attributes
            .map(|column| format!("\"{}\" {}", column.name, column.sql_type().name()))
            .collect();
        let source = Source::new(relation.clone());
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
        Ok(Cursor::new(&self.source))
    }
}

impl CreateVTab<'_> for VirtualTable {
    const KIND: VTabKind = VTabKind::Default;
}
