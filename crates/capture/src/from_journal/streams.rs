//! Stream ids that mean the same on both vendors: 0 for the null stream, the rest from 1 in order
//! of creation. Vendors never reuse an id, even where they reuse a handle.

use std::collections::BTreeMap;

use journal::rows::{Stream, StreamKind, Tables};

/// Does nothing to a journal that declares no stream: its ids are final.
pub(super) fn renumber(tables: &mut Tables) {
    if tables.streams.is_empty() {
        return;
    }
    let mut streams = BTreeMap::new();
    map_stream_columns(tables, |vendor_id| {
        let implicit = Stream { vendor_id, kind: StreamKind::Implicit, ..Stream::default() };
        streams.entry(vendor_id).or_insert(implicit);
        None
    });
    streams.extend(tables.streams.iter().map(|stream| (stream.vendor_id, *stream)));

    let numbered = streams.values_mut().filter(|stream| stream.kind != StreamKind::Null);
    for (stream, id) in numbered.zip(1..) {
        stream.id = id;
    }
    map_stream_columns(tables, |vendor_id| Some(streams[&vendor_id].id));
    tables.streams = streams.into_values().collect();
}

fn map_stream_columns(tables: &mut Tables, mut replace: impl FnMut(u64) -> Option<u64>) {
    for (_, table) in tables.all_mut() {
        if let Some(column) = table.column_named("stream") {
            table.map_column(column, &mut replace);
        }
    }
}
