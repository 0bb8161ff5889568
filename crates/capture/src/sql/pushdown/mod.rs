//! Does the grouping of a query on whole columns, since SQLite would take each row on its own and
//! sort them all. A SELECT that groups tables of the capture becomes one over a small table of
//! groups, on which SQLite does the rest. Whatever is in doubt is left to SQLite as it is.

mod compile;
mod formula;
mod groups;
mod lookup;
mod pipeline;
mod rewrite;
mod scope;
mod split;
mod steps;
mod store;
mod syntax;

use std::cell::Cell;
use std::sync::Arc;

use fallible_iterator::FallibleIterator;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML;
use rusqlite::{Connection, Statement};
use sqlite3_parser::ast::{Cmd, Select, Stmt};
use sqlite3_parser::lexer::sql::Parser;

use super::SqlError;
use super::relation::Relation;
use super::statistics::Tallies;

/// The database in memory that holds the tables of groups.
const SCHEMA: &str = "grouped";
/// SQLite limits the depth of expressions but not of parentheses, and our walks are recursive.
const MOST_PARENTHESES: usize = 500;
/// The flag is `SQLITE_DETERMINISTIC`.
const STEADY_FUNCTIONS: &str =
    "select distinct name from pragma_function_list where type = 's' and flags & 2048";

pub struct Pushdown {
    relations: Vec<Arc<Relation>>,
    tallies: Tallies,
    table_count: Cell<usize>,
}

enum Stop {
    /// The values turned out to need SQLite.
    Unfit,
    Failed(SqlError),
}

impl From<SqlError> for Stop {
    fn from(error: SqlError) -> Self {
        Self::Failed(error)
    }
}

/// The work on one statement.
struct Pass<'a> {
    pushdown: &'a Pushdown,
    connection: &'a Connection,
    functions: Vec<String>,
}

impl Pushdown {
    pub fn new(relations: Vec<Arc<Relation>>, tallies: Tallies) -> Self {
        Self { relations, tallies, table_count: Cell::new(0) }
    }

    /// A statement with the same rows as `sql`, which SQLite has accepted; `None` if there is no
    /// faster one.
    pub fn prepare<'a>(
        &self,
        connection: &'a Connection,
        sql: &str,
    ) -> Result<Option<Statement<'a>>, SqlError> {
        if sql.matches('(').count() > MOST_PARENTHESES {
            return Ok(None);
        }
        let Ok(Some(Cmd::Stmt(Stmt::Select(mut select)))) = Parser::new(sql.as_bytes()).next()
        else {
            return Ok(None);
        };
        let mut listing = connection.prepare(STEADY_FUNCTIONS)?;
        let functions = listing.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let before = self.table_count.get();
        // A quoted name that no longer resolves must fail, not quietly become a string.
        connection.set_db_config(SQLITE_DBCONFIG_DQS_DML, false)?;
        let outcome = Pass { pushdown: self, connection, functions }.visit(&mut select);
        let is_changed = self.table_count.get() > before;
        let statement = is_changed.then(|| connection.prepare(&syntax::text(&select)).ok());
        connection.set_db_config(SQLITE_DBCONFIG_DQS_DML, true)?;
        outcome.map(|()| statement.flatten())
    }
}

impl Pass<'_> {
    fn visit(&self, select: &mut Select) -> Result<(), SqlError> {
        let mut names = select.with.iter().flat_map(|with| &with.ctes).map(|cte| &cte.tbl_name);
        if names.any(|name| self.pushdown.relations.iter().any(|table| *name == table.name)) {
            return Ok(());
        }
        syntax::nested(select).into_iter().try_for_each(|nested| self.visit(nested))?;
        // The order of a compound query belongs to none of its parts.
        let order = if select.body.compounds.is_some() { &mut None } else { &mut select.order_by };
        for core in syntax::cores(&mut select.body) {
            let table = format!("groups_{}", self.pushdown.table_count.get());
            let Some(split) = self.split(core.clone(), order.clone(), &table) else { continue };
            match pipeline::run(&split.steps, &split.grouping) {
                Ok(groups) => self.store(&table, &split.grouping, groups)?,
                Err(Stop::Unfit) => continue,
                Err(Stop::Failed(error)) => return Err(error),
            }
            (*core, *order) = (split.core, split.order);
        }
        Ok(())
    }
}

/// Adds `item` if it is new.
fn position_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
