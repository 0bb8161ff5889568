//! Stream ids that mean the same on both vendors: 0 for the null stream, the rest from 1 in order
//! of creation. Vendors never reuse an id, even where they reuse a handle.

use std::collections::BTreeMap;

use schema::rows::{Stream, StreamKind, Tables};

use crate::events::is_event_table;

const COLUMN: &str = "stream";

/// By the vendor's id.
#[derive(Default)]
pub(super) struct Streams(BTreeMap<u64, Stream>);

impl Streams {
    /// A stream that rows name and none declares is implicit.
    pub fn note(&mut self, tables: &Tables) {
        for (_, table) in tables.all() {
            let Some(column) = table.column_named(COLUMN) else { continue };
            for vendor_id in table.values(column, 0..table.row_count()).iter().flatten() {
                let implicit =
                    Stream { vendor_id, kind: StreamKind::Implicit, ..Stream::default() };
                self.0.entry(vendor_id).or_insert(implicit);
            }
        }
    }

    /// Settles the ids, and gives them to the tables that are not events. In a journal that
    /// declares no stream they are final already.
    pub fn number(&mut self, tables: &mut Tables) {
        if tables.streams.is_empty() {
            return self.0.clear();
        }
        self.0.extend(tables.streams.iter().map(|stream| (stream.vendor_id, *stream)));
        let numbered = self.0.values_mut().filter(|stream| stream.kind != StreamKind::Null);
        for (stream, id) in numbered.zip(1..) {
            stream.id = id;
        }
        tables.streams = self.0.values().copied().collect();
        self.renumber(tables, |name| !is_event_table(name));
    }

    pub fn renumber(&self, tables: &mut Tables, is_wanted: fn(&str) -> bool) {
        for (_, table) in tables.all_mut().into_iter().filter(|(name, _)| is_wanted(name)) {
            if let Some(column) = table.column_named(COLUMN) {
                table.map_column(column, &mut |vendor_id| Some(self.0.get(&vendor_id)?.id));
            }
        }
    }
}
