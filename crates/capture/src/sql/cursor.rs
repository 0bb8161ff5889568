//! Gives SQLite the rows of a relation one by one.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rusqlite::types::ToSqlOutput;
use rusqlite::vtab::{Context, Filters, VTabCursor, sqlite3_vtab_cursor};
use rusqlite::{Error, Result};
use rustc_hash::FxHashMap;

use super::SqlError;
use super::index::Index;
use super::page::Page;
use super::plan::Plan;
use super::relation::{Limit, Relation};

/// A table that is looked at more often than this is in an inner loop, and keeps its pages.
const PASSING_LOOKUPS: usize = 4;

/// What the cursors of one table share.
pub struct Source {
    pub relation: Arc<Relation>,
    /// By plan. A plan's first lookup only leaves `None` here and scans, which is cheaper than
    /// an index that is used once.
    indexes: RefCell<FxHashMap<String, Option<Rc<Index>>>>,
    lookups: Cell<usize>,
    pages: Vec<OnceCell<Rc<Page>>>,
}

impl Source {
    pub fn new(relation: Arc<Relation>) -> Self {
        let pages = vec![OnceCell::new(); relation.chunks.len()];
        Self { relation, indexes: RefCell::default(), lookups: Cell::new(0), pages }
    }

    fn index(&self, plan: &str) -> Result<Option<Rc<Index>>> {
        let mut indexes = self.indexes.borrow_mut();
        let Some(index) = indexes.get_mut(plan) else {
            indexes.insert(plan.to_owned(), None);
            return Ok(None);
        };
        if index.is_none() {
            *index = Some(Rc::new(Index::new(&self.relation, parse(plan))?));
        }
        Ok(index.clone())
    }

    fn page(&self, chunk: usize, is_kept: bool) -> Rc<Page> {
        let new = || Rc::new(Page::new(&self.relation, chunk));
        if is_kept { self.pages[chunk].get_or_init(new).clone() } else { new() }
    }
}

fn parse(plan: &str) -> Plan {
    serde_json::from_str(plan).unwrap_or_default()
}

impl From<SqlError> for Error {
    fn from(error: SqlError) -> Self {
        Self::ModuleError(error.to_string())
    }
}

enum Remaining {
    Entries(Rc<Index>, Range<usize>),
    /// The rest of the page's rows, and the chunks after it.
    Scan {
        rows: Range<usize>,
        chunks: Range<usize>,
        limits: Vec<Limit>,
    },
}

#[repr(C)]
pub struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    source: &'a Source,
    remaining: Option<Remaining>,
    page: Option<Rc<Page>>,
    row: Option<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { base: Default::default(), source, remaining: None, page: None, row: None }
    }

    fn next_row(&mut self) -> Result<Option<usize>> {
        let (source, relation) = (self.source, &self.source.relation);
        match &mut self.remaining {
            None => Ok(None),
            Some(Remaining::Entries(index, entries)) => {
                let Some(row) = entries.next().map(|entry| index.row(entry)) else {
                    return Ok(None);
                };
                if !self.page.as_ref().is_some_and(|page| page.chunk().rows.contains(&row)) {
                    self.page = Some(source.page(relation.chunk_with(row), true));
                }
                Ok(Some(row))
            }
            Some(Remaining::Scan { rows, chunks, limits }) => loop {
                if let Some(page) = &self.page
                    && let Some(row) = page.next_within(rows, limits)?
                {
                    return Ok(Some(row));
                }
                let Some(chunk) = chunks.find(|&chunk| relation.may_hold(chunk, limits)) else {
                    return Ok(None);
                };
                *rows = relation.chunks[chunk].rows.clone();
                self.page = Some(source.page(chunk, source.lookups.get() > PASSING_LOOKUPS));
            },
        }
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, plan: Option<&str>, values: &Filters) -> Result<()> {
        let (relation, values) = (&self.source.relation, values.iter().collect::<Vec<_>>());
        self.source.lookups.update(|lookups| lookups + 1);
        let index = plan.map(|plan| self.source.index(plan)).transpose()?.flatten();
        self.remaining = Some(match index {
            Some(index) => {
                let entries = index.find(relation, &values);
                Remaining::Entries(index, entries)
            }
            None => Remaining::Scan {
                rows: 0..0,
                chunks: 0..relation.chunks.len(),
                limits: plan.map(parse).unwrap_or_default().limits(relation, &values),
            },
        });
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        self.row = self.next_row()?;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.row.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let current = self.page.as_ref().zip(self.row);
        let value = current.map(|(page, row)| page.value(row, column as usize)).transpose()?;
        context.set_result(&value.map(ToSqlOutput::Borrowed))
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.row.unwrap_or_default() as i64)
    }
}
