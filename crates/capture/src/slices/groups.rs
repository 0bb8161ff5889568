//! The groups of a table as rows, decoded on other cores before they are needed.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use schema::rows::Record;

use crate::scan::Grouped;
use crate::storage::StoredTable;
use crate::{Error, Process};

/// A group stays for this many more, since a join soon asks for the one that a slice came from.
const LINGERING: usize = 2;

pub(crate) type Rows<R> = Arc<Vec<R>>;

/// Whichever thread comes first decodes, so none waits for a task that has not started. It holds
/// `None` after a failure.
type Slot<R> = Arc<OnceLock<Option<Rows<R>>>>;

pub(crate) struct Groups<'a, R> {
    pub table: Grouped<'a>,
    in_memory: &'a [R],
    arrange: fn(&mut [R]),
    /// The latest to be asked for comes last.
    slots: VecDeque<(usize, Slot<R>)>,
}

impl<'a, R: Record> Groups<'a, R> {
    /// `arrange` puts the rows of each group in order.
    pub fn new(process: &'a Process, arrange: fn(&mut [R])) -> Self {
        let (table, in_memory) = (process.table(R::TABLE), R::rows(&process.tables));
        Self { table, in_memory, arrange, slots: VecDeque::new() }
    }

    /// Starts on the first few of `next`, which are likely to be asked for after this.
    pub fn get(
        &mut self,
        group: usize,
        next: impl Iterator<Item = usize>,
    ) -> Result<Rows<R>, Error> {
        let arrange = self.arrange;
        let Some(stored) = self.table.stored else {
            let mut rows = self.in_memory[self.table.rows(group)].to_vec();
            arrange(&mut rows);
            return Ok(Arc::new(rows));
        };
        let ahead = (rayon::current_num_threads() - 1).min(3);
        let (slot, _) = self.slot(group);
        for group in next.take(ahead) {
            if let (slot, true) = self.slot(group) {
                let (slot, stored) = (Arc::downgrade(&slot), stored.clone());
                rayon::spawn(move || {
                    let decode = || decode(&stored, group, arrange).ok();
                    slot.upgrade().inspect(|slot| _ = slot.get_or_init(decode));
                });
            }
        }
        self.slots.drain(..self.slots.len().saturating_sub(1 + ahead + LINGERING));
        match slot.get_or_init(|| decode(stored, group, arrange).ok()) {
            Some(rows) => Ok(rows.clone()),
            None => decode(stored, group, arrange),
        }
    }

    /// Also whether it is new.
    fn slot(&mut self, group: usize) -> (Slot<R>, bool) {
        let position = self.slots.iter().position(|slot| slot.0 == group);
        let slot = position.and_then(|at| self.slots.remove(at)).unwrap_or_default().1;
        self.slots.push_back((group, slot.clone()));
        (slot, position.is_none())
    }
}

fn decode<R: Record>(
    stored: &StoredTable,
    group: usize,
    arrange: fn(&mut [R]),
) -> Result<Rows<R>, Error> {
    let mut rows = Vec::new();
    stored.append_group(&stored.groups[group], &mut rows)?;
    arrange(&mut rows);
    Ok(Arc::new(rows))
}
