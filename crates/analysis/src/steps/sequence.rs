//! A GPU's kernels and transfers as a sequence of symbols, in which repetition can be sought.

use std::ops::ControlFlow;

use capture::{Direction, Error, Kernel, MemoryCopy, Parts, Process, Request, TimeRange, Timed};
use rustc_hash::FxHashMap;

use crate::Category;
use crate::intervals::Periods;

/// In lower case. These end a forward pass or begin one, so no layer has them.
const SAMPLING: [&str; 3] = ["argmax", "multinomial", "sampling"];
const BOOKENDS: [&str; 4] = ["loss", "mse_", "cross_entropy", "embedding"];
/// A larger copy to the host is output, which a program writes only now and then.
const MOST_RESULT_BYTES: u64 = 1 << 10;
const LONGEST_HANDOVER_NS: u64 = 20_000;
/// Transfers are told apart by their direction and by the number of bits in their size.
const SIZES: usize = u64::BITS as usize + 1;

pub type Symbol = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    #[default]
    Plain,
    /// An input for the GPU.
    Upload,
    /// A small result for the host.
    ReadBack,
    Bookend,
    Sampling,
    Optimizer,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub meaning: Meaning,
    pub category: Option<Category>,
    pub is_graph_node: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub period: TimeRange,
    /// Holds when shapes change.
    pub name: Symbol,
    /// The name with the grid.
    pub shape: Symbol,
    /// The node of a graph, else the shape.
    pub exact: Symbol,
    pub stream: u32,
}

pub struct Sequence<'a> {
    process: &'a Process,
    compiling: &'a Periods,
    /// By launch id, without a period.
    launches: Vec<Item>,
    /// By symbol.
    pub traits: Vec<Traits>,
}

impl<'a> Sequence<'a> {
    pub fn new(process: &'a Process, compiling: &'a Periods) -> Self {
        let transfer = |meaning| Traits { meaning, ..Traits::default() };
        let is_result = |bits| bits <= MOST_RESULT_BYTES.ilog2() as usize + 1;
        let downloads =
            (0..SIZES).map(|bits| if is_result(bits) { Meaning::ReadBack } else { Meaning::Plain });
        let mut traits: Vec<_> =
            [Meaning::Upload; SIZES].into_iter().chain(downloads).map(transfer).collect();
        let mut symbols = FxHashMap::default();
        let mut launches = Vec::with_capacity(process.tables.launches.len());
        for launch in &process.tables.launches {
            let mut symbol = |grid, node: Option<_>, known: Option<Symbol>| {
                *symbols.entry((launch.name, grid, node)).or_insert_with(|| {
                    let own = known.map(|name| traits[name as usize]);
                    let own =
                        own.unwrap_or_else(|| Traits::of_kernel(&process.strings[launch.name]));
                    traits.push(Traits { is_graph_node: node.is_some(), ..own });
                    traits.len() as Symbol - 1
                })
            };
            let name = symbol(None, None, None);
            let shape = symbol(launch.grid_threads(), None, Some(name));
            let node = launch.graph_id.filter(|&id| id != 0).zip(launch.graph_node_id);
            let exact = symbol(launch.grid_threads(), node, Some(name));
            // A graph's kernels run on whichever streams the driver picks.
            let stream = launch.stream.filter(|_| node.is_none()).unwrap_or(0) as u32;
            launches.push(Item { period: TimeRange::ALL, name, shape, exact, stream });
        }
        Self { process, compiling, launches, traits }
    }

    /// Shows `visit` the items that start in `period`, in order, each with its GPU.
    pub fn visit(
        &self,
        period: TimeRange,
        mut visit: impl FnMut(Item, Option<u32>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let request = Request { period, ..Request::whole_run(Parts::KERNELS | Parts::COPIES) };
        // What was queued before a compiler began runs on, with no pause, into its time.
        let mut busy_until_ns = 0_u64;
        let mut is_the_programs = |item: &Item| {
            let was_queued =
                item.period.start_ns <= busy_until_ns.saturating_add(LONGEST_HANDOVER_NS);
            let is_own = was_queued || !self.compiling.contains(item.period.start_ns);
            if is_own {
                busy_until_ns = busy_until_ns.max(item.period.end_ns);
            }
            is_own
        };
        for slice in self.process.slices(&request) {
            let tables = slice?.tables;
            let kernels = tables.kernels.iter().filter_map(|kernel| self.kernel(kernel));
            let copies = tables.copies.iter().filter_map(transfer);
            let all = itertools::merge_join_by(kernels, copies, |a, b| {
                a.0.period.start_ns <= b.0.period.start_ns
            });
            let mut own =
                all.map(|either| either.into_inner()).filter(|(item, _)| is_the_programs(item));
            if own.try_for_each(|(item, device)| visit(item, device)).is_break() {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn kernel(&self, kernel: &Kernel) -> Option<(Item, Option<u32>)> {
        let item = Item { period: kernel.time_range(), ..self.launches[kernel.launch_id.index()] };
        crate::is_timed(self.process, kernel)
            .then(|| (item, Some(self.process.launch(kernel).device)))
    }

    pub fn traits_of(&self, item: &Item) -> Traits {
        self.traits[item.exact as usize]
    }
}

fn transfer(copy: &MemoryCopy) -> Option<(Item, Option<u32>)> {
    let first = match copy.direction {
        _ if copy.end_ns == 0 => return None,
        Direction::HostToDevice => 0,
        Direction::DeviceToHost => SIZES as Symbol,
        _ => return None,
    };
    let name = first + copy.bytes.map_or(u64::BITS, |bytes| u64::BITS - bytes.leading_zeros());
    let (period, stream) = (copy.time_range(), copy.stream.unwrap_or(0) as u32);
    Some((Item { period, name, shape: name, exact: name, stream }, copy.device))
}

impl Traits {
    fn of_kernel(name: &str) -> Self {
        let (category, lower) = (Category::of_kernel(name), name.to_ascii_lowercase());
        let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let meaning = if category == Category::Optimizer {
            Meaning::Optimizer
        } else if has(&SAMPLING) {
            Meaning::Sampling
        } else if has(&BOOKENDS) && !has(&["rotary", "rope"]) {
            Meaning::Bookend
        } else {
            Meaning::Plain
        };
        Self { meaning, category: Some(category), is_graph_node: false }
    }

    pub fn is_any_of(self, categories: &[Category]) -> bool {
        self.category.is_some_and(|category| categories.contains(&category))
    }
}
