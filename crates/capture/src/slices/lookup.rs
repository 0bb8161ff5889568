//! Finds rows by an id anywhere in a table, reading only the groups whose bounds admit it.

use schema::rows::Record;

use super::groups::{Groups, Rows};
use crate::Error;

/// How many groups are held at first. One that has to be read again makes room for one more.
const FIRST_ROOM: usize = 3;
/// A group that this many searches have not needed is let go.
const IDLE_SEARCHES: u64 = 256;

/// An id, and a position that is handed back with the row.
pub(crate) type Wanted = (u64, usize);

pub(crate) struct Lookup<R> {
    id: fn(&R) -> Option<u64>,
    /// Whether a row takes the place of one that has its id and is stored before it.
    replaces: fn(&R, &R) -> bool,
    /// By least id.
    spans: Vec<Span>,
    /// The latest to be needed comes last.
    held: Vec<Held<R>>,
    room: usize,
    searches: u64,
}

struct Span {
    least: u64,
    most: u64,
    /// The greatest id of this and all earlier spans.
    reach: u64,
    group: usize,
    was_read: bool,
}

struct Held<R> {
    group: usize,
    rows: Rows<R>,
    /// Each id once, in order, with the position of its row.
    ids: Vec<(u64, u32)>,
    needed_in: u64,
}

impl<R: Record> Lookup<R> {
    /// `id` gives the value of the column of that name.
    pub fn new(
        groups: &Groups<R>,
        (column, id): (&str, fn(&R) -> Option<u64>),
        replaces: fn(&R, &R) -> bool,
    ) -> Self {
        let column = R::COLUMNS.iter().position(|known| known.name == column);
        let span = |group| {
            let bounds = Some(groups.table.bounds(group, column?)).filter(|all| !all.is_empty())?;
            Some(Span { least: bounds.least, most: bounds.most, reach: 0, group, was_read: false })
        };
        let mut spans: Vec<_> = (0..groups.table.group_count()).filter_map(span).collect();
        spans.sort_by_key(|span| span.least);
        let mut reach = 0;
        for span in &mut spans {
            reach = span.most.max(reach);
            span.reach = reach;
        }
        Self { id, replaces, spans, held: Vec::new(), room: FIRST_ROOM, searches: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// `wanted` is in order. Where several groups have an id, `found` is called for each, in
    /// stored order.
    pub fn find(
        &mut self,
        groups: &mut Groups<R>,
        wanted: &[Wanted],
        mut found: impl FnMut(usize, &R),
    ) -> Result<(), Error> {
        let Some((first, last)) = wanted.first().zip(wanted.last()) else { return Ok(()) };
        let start = self.spans.partition_point(|span| span.reach < first.0);
        let end = self.spans.partition_point(|span| span.least <= last.0);
        let mut near: Vec<usize> =
            (start..end).filter(|&at| self.spans[at].most >= first.0).collect();
        near.sort_by_key(|&at| self.spans[at].group);
        self.searches += 1;
        for at in near {
            let Span { least, most, .. } = self.spans[at];
            let wanted = &wanted[wanted.partition_point(|one| one.0 < least)..];
            let wanted = &wanted[..wanted.partition_point(|one| one.0 <= most)];
            if wanted.is_empty() {
                continue;
            }
            let Held { rows, ids, .. } = self.hold(groups, at)?;
            let mut ids = &ids[..];
            for &(id, position) in wanted {
                ids = skip_below(ids, id);
                if let Some(&(_, row)) = ids.first().filter(|next| next.0 == id) {
                    found(position, &rows[row as usize]);
                }
            }
        }
        self.held.retain(|held| held.needed_in + IDLE_SEARCHES > self.searches);
        Ok(())
    }

    fn hold(&mut self, groups: &mut Groups<R>, span: usize) -> Result<&Held<R>, Error> {
        let group = self.spans[span].group;
        let held = match self.held.iter().position(|held| held.group == group) {
            Some(position) => self.held.remove(position),
            None => {
                self.room += usize::from(std::mem::replace(&mut self.spans[span].was_read, true));
                self.held.drain(..(self.held.len() + 1).saturating_sub(self.room));
                let rows =
                    groups.get(group, self.spans[span + 1..].iter().map(|next| next.group))?;
                Held { group, ids: self.index(&rows), rows, needed_in: 0 }
            }
        };
        self.held.push(Held { needed_in: self.searches, ..held });
        Ok(&self.held[self.held.len() - 1])
    }

    fn index(&self, rows: &[R]) -> Vec<(u64, u32)> {
        let mut ids = Vec::with_capacity(rows.len());
        ids.extend(rows.iter().zip(0..).filter_map(|(row, at)| Some(((self.id)(row)?, at))));
        ids.sort_by_key(|&(id, _)| id);
        ids.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same && (self.replaces)(&rows[later.1 as usize], &rows[kept.1 as usize]) {
                *kept = *later;
            }
            is_same
        });
        ids
    }
}

/// Quickest when `id` is near the start.
#[inline]
fn skip_below(mut ids: &[(u64, u32)], id: u64) -> &[(u64, u32)] {
    for _ in 0..4 {
        match ids {
            [first, rest @ ..] if first.0 < id => ids = rest,
            _ => return ids,
        }
    }
    &ids[ids.partition_point(|known| known.0 < id)..]
}
