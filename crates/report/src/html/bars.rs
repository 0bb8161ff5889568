//! The timeline's bars in a few bytes each; `page/bars.js` reads them.
//!
//! A row is a series of LEB128 numbers, column after column, since like numbers compress better
//! together: the gap before each bar, its length, its name doubled (plus one if it is merged), and
//! for each merged bar its count and busy time.

use analysis::kernel_label;
use analysis::tracks::{Bar, BarKind, Tracks};
use prost::encoding::encode_varint;
use serde_json::{Value, json};

use super::KernelIds;

pub fn encode(tracks: &Tracks, ids: &KernelIds) -> (Value, Vec<u8>) {
    let mut bytes = Vec::new();
    tracks.tracks.iter().flat_map(|track| &track.rows).for_each(|row| encode_row(row, &mut bytes));
    let names = tracks.names.iter().map(|&(kind, name)| match kind {
        BarKind::Kernel => {
            json!({ "kind": kind, "label": kernel_label(name), "kernel": ids.get(name) })
        }
        BarKind::Copy => json!({ "kind": kind, "label": name.replace('_', " "), "kernel": null }),
        _ => json!({ "kind": kind, "label": name, "kernel": null }),
    });
    let layout = tracks.tracks.iter().map(|track| {
        let rows: Vec<_> = track.rows.iter().map(Vec::len).collect();
        json!({ "process": track.process, "label": track.label, "rows": rows })
    });
    let curves = tracks.curves.iter().map(|curve| {
        let points = curve.points.iter().map(|&(start, end, value)| (start, end, value as f32));
        json!({ "label": curve.label, "points": points.collect::<Vec<_>>() })
    });
    let [names, layout, curves] = [names.collect::<Value>(), layout.collect(), curves.collect()];
    (json!({ "names": names, "tracks": layout, "curves": curves }), bytes)
}

fn encode_row(row: &[Bar], bytes: &mut Vec<u8>) {
    let previous_ends = std::iter::once(0).chain(row.iter().map(|bar| bar.end_ns));
    let gaps = row.iter().zip(previous_ends).map(|(bar, previous)| bar.start_ns - previous);
    let lengths = row.iter().map(|bar| bar.end_ns - bar.start_ns);
    let names = row.iter().map(|bar| u64::from(bar.name) * 2 + u64::from(bar.count > 1));
    let merged =
        row.iter().filter(|bar| bar.count > 1).flat_map(|bar| [bar.count.into(), bar.busy_ns]);
    gaps.chain(lengths).chain(names).chain(merged).for_each(|number| encode_varint(number, bytes));
}
