//! Hands groups to SQLite as a table in memory.

use std::sync::PoisonError;

use rusqlite::types::ToSqlOutput;
use rusqlite::{Result, params_from_iter};

use super::groups::{Aggregate, Grouping, Groups, Measured};
use super::rewrite::{key_name, measure_name};
use super::{Pass, SCHEMA};
use crate::sql::attribute::Type;

impl Pass<'_> {
    pub fn store(&self, table: &str, grouping: &Grouping, groups: Groups) -> Result<()> {
        if self.pushdown.table_count.replace(self.pushdown.table_count.get() + 1) == 0 {
            self.connection.execute_batch(&format!("attach ':memory:' as {SCHEMA}"))?;
        }
        let keys = grouping.keys.iter().enumerate().map(|(at, key)| (key_name(at), key.sql_type));
        let measures = grouping.measures.iter().enumerate().map(|(at, (aggregate, formula))| {
            let is_tally = matches!(aggregate, Aggregate::Tally(_));
            (measure_name(at), if is_tally { Type::Integer } else { formula.sql_type })
        });
        let columns: Vec<_> = keys.chain(measures).collect();
        let declared = columns.iter().map(|(name, it)| format!(", \"{name}\" {}", it.name()));
        let declared: String = declared.collect();
        // A table must have a column, and a query may need none.
        let create = format!("create table {SCHEMA}.{table} (\"no value\"{declared})");
        self.connection.execute_batch(&create)?;

        let measures: Vec<_> = groups.measures.into_iter().map(|it| self.bits(it)).collect();
        let catalog = &self.pushdown.relations[0].catalog;
        let transaction = self.connection.unchecked_transaction()?;
        let insert =
            format!("insert into {SCHEMA}.{table} values (null{})", ", ?".repeat(columns.len()));
        let mut insert = self.connection.prepare(&insert)?;
        for (group, key) in groups.keys.keys().enumerate() {
            let bits = key.iter().copied().chain(measures.iter().map(|measure| measure[group]));
            let values = columns.iter().zip(bits).map(|((_, it), bits)| catalog.value(*it, bits));
            insert.execute(params_from_iter(values.map(ToSqlOutput::Borrowed)))?;
        }
        transaction.commit()
    }

    /// A tally stays here, and SQLite gets its position.
    fn bits(&self, measured: Measured) -> Vec<Option<u64>> {
        match measured {
            Measured::Extremes { bits, .. } => bits,
            Measured::Tallies(_, more) => {
                let mut all = self.pushdown.tallies.lock().unwrap_or_else(PoisonError::into_inner);
                let first = all.len() as u64;
                all.extend(more);
                (first..all.len() as u64).map(Some).collect()
            }
        }
    }
}
