use std::sync::Arc;

use loom::thread;

use super::{Lane, Lanes};
use crate::encoding::{decode_row, take_integer};
use crate::layout::tag;
use crate::rows::Marker;

fn mark(lane: &Lane, name: &str) {
    let mut batch = lane.batch();
    let name = batch.text(name);
    batch.push(&Marker { name, ..Marker::default() });
}

/// The names of the markers in these blocks. A name that is not yet defined panics.
fn names(blocks: &[[Vec<u8>; 2]]) -> Vec<String> {
    let (mut strings, mut names) = (vec![String::new()], Vec::new());
    let mut bytes = &blocks.as_flattened().concat()[..];
    while let Some(&tag) = bytes.split_off_first() {
        let length = take_integer(&mut bytes).unwrap() as usize;
        let entry = bytes.split_off(..length).unwrap();
        match tag {
            tag::STRING => strings.push(String::from_utf8(entry.to_vec()).unwrap()),
            _ => names.push(strings[decode_row::<Marker>(entry).unwrap().name.index()].clone()),
        }
    }
    names
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

#[test]
fn a_block_never_holds_an_entry_without_an_earlier_one_of_another_lane() {
    check(|| {
        let lanes = Arc::new(Lanes::default());
        let (early, late) = (lanes.add(), lanes.add());
        let adding = thread::spawn(move || {
            mark(&early, "first");
            mark(&late, "second");
            mark(&early, "third");
        });
        let all = ["first", "second", "third"].map(String::from);
        let before_kill = lanes.take();
        assert!(all.starts_with(&names(std::slice::from_ref(&before_kill))));
        adding.join().unwrap();
        assert_eq!(names(&[before_kill, lanes.take()]), all);
    });
}

#[test]
fn threads_that_come_and_go_lose_nothing_and_leave_no_buffer() {
    check(|| {
        let lanes = Arc::new(Lanes::default());
        let threads = ["left", "right"].map(|name| {
            let lanes = lanes.clone();
            thread::spawn(move || mark(&lanes.add(), name))
        });
        let first = lanes.take();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let blocks = [first, lanes.take()];
        let mut names = names(&blocks);
        names.sort();
        assert_eq!(names, ["left", "right"]);
        assert_eq!(blocks.as_flattened().concat().len() as u64, lanes.total_bytes());
        assert!(lanes.list.lock().unwrap().buffers.is_empty());
    });
}
