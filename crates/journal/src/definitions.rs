//! The entries that others refer to by number: strings, launches and operators. Their numbers are
//! their order in the file, so all threads add to one list, which leads the next block.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use crate::Text;
use crate::encoding::Entries;
use crate::layout::tag;
use crate::rows::{Launch, LaunchId, Operator, OperatorId};
use crate::sync::{AtomicU64, Mutex, lock};

const REMEMBERED_BYTES: usize = 16 << 20;
const BYTES_PER_MAP_ENTRY: usize = 64;

/// What has a number already. A program that names every range differently must not grow without
/// end, so this starts again at `LIMIT` bytes. Forgetting only costs defining a thing again.
pub(crate) struct Known<Key, Id, const LIMIT: usize> {
    ids: FxHashMap<Key, Id>,
    bytes: usize,
}

impl<Key, Id, const LIMIT: usize> Default for Known<Key, Id, LIMIT> {
    fn default() -> Self {
        Self { ids: FxHashMap::default(), bytes: 0 }
    }
}

impl<Key: Hash + Eq, Id: Copy, const LIMIT: usize> Known<Key, Id, LIMIT> {
    #[inline]
    pub fn id<Thing>(&mut self, thing: &Thing, define: impl FnOnce() -> Id) -> Id
    where
        Thing: ToOwned<Owned = Key> + Hash + Eq + ?Sized,
        Key: Borrow<Thing>,
    {
        if let Some(&id) = self.ids.get(thing) {
            return id;
        }
        if self.bytes > LIMIT {
            self.ids.clear();
            self.bytes = 0;
        }
        self.bytes += size_of_val(thing) + BYTES_PER_MAP_ENTRY;
        *self.ids.entry(thing.to_owned()).or_insert(define())
    }
}

#[derive(Default)]
pub(crate) struct Definitions {
    list: Mutex<List>,
    /// Of all entries so far.
    bytes: AtomicU64,
}

#[derive(Default)]
struct List {
    entries: Entries,
    strings: Known<Vec<u8>, Text, REMEMBERED_BYTES>,
    launches: Known<Launch, LaunchId, REMEMBERED_BYTES>,
    string_count: usize,
    launch_count: usize,
    operator_count: usize,
}

impl Definitions {
    pub fn text(&self, string: &[u8]) -> Text {
        self.add(|List { entries, strings, string_count, .. }| {
            strings.id(string, || {
                entries.push(tag::STRING, string);
                *string_count += 1;
                Text::from_index(*string_count)
            })
        })
    }

    pub fn launch(&self, launch: &Launch) -> LaunchId {
        self.add(|List { entries, launches, launch_count, .. }| {
            launches.id(launch, || {
                entries.push_row(launch);
                *launch_count += 1;
                LaunchId::from_index(*launch_count - 1)
            })
        })
    }

    pub fn operator(&self, operator: &Operator) -> OperatorId {
        self.add(|List { entries, operator_count, .. }| {
            entries.push_row(operator);
            *operator_count += 1;
            OperatorId::from_index(*operator_count - 1)
        })
    }

    fn add<Id>(&self, add: impl FnOnce(&mut List) -> Id) -> Id {
        let mut list = lock(&self.list);
        let before = list.entries.bytes.len();
        let id = add(&mut list);
        self.bytes.fetch_add((list.entries.bytes.len() - before) as u64, Relaxed);
        id
    }

    pub fn total_bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.list).entries.bytes)
    }
}
