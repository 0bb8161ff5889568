//! The passes of one process on one GPU, and which of them is the best to change to.

use journal::rows::HARDWARE_DURATION;
use vendor::cupti::profiler::counts_instructions;

/// A pass is known here by its position among this process's.
pub struct Passes {
    all: Vec<Pass>,
    current: usize,
}

struct Pass {
    /// Its position among the passes of all processes.
    number: usize,
    counters: usize,
    launches: usize,
    /// Its values depend on what the caches hold.
    is_swayed: bool,
    /// It patches kernels, and so lacks their time.
    is_untimed: bool,
    /// No other can follow it in the same session.
    ends_session: bool,
}

/// How the names begin of NVIDIA's counters of the L2 and of what lies behind it.
const BEHIND_L1: [&str; 4] = ["lts__", "lrc__", "dram__", "fbpa__"];

impl Passes {
    pub fn new(numbers: Vec<usize>, groups: &[Vec<String>]) -> Self {
        let pass = |number: usize| {
            let group = &groups[number];
            let is_behind_l1 = |name: &String| BEHIND_L1.iter().any(|unit| name.starts_with(unit));
            let is_untimed = !group.iter().any(|name| name == HARDWARE_DURATION);
            let is_swayed = group.iter().any(is_behind_l1);
            let ends_session = is_untimed && !counts_instructions(group);
            Pass { number, counters: group.len(), launches: 0, is_swayed, is_untimed, ends_session }
        };
        Self { all: numbers.into_iter().map(pass).collect(), current: 0 }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn current(&self) -> usize {
        self.current
    }

    pub fn number(&self, position: usize) -> usize {
        self.all[position].number
    }

    pub fn is_delicate(&self, position: usize) -> bool {
        self.all[position].is_swayed || self.all[position].is_untimed
    }

    /// Passes with more of it are better taken later.
    pub fn lateness(&self, position: usize) -> u8 {
        let Pass { is_untimed, ends_session, .. } = self.all[position];
        u8::from(is_untimed) + u8::from(ends_session)
    }

    /// The pass of the lowest `rank`. Among equals, the current one needs no change. Else one that
    /// few launches took lasts longest, and one with few counters is up to five times quicker to
    /// set up. Else it is the next from `first` on.
    pub fn best_by<R: Ord>(&self, first: usize, rank: impl Fn(usize) -> R) -> Option<usize> {
        let in_turn = (first..self.count()).chain(0..first);
        in_turn.min_by_key(|&position| {
            let Pass { counters, launches, .. } = self.all[position];
            (rank(position), position != self.current, launches * counters)
        })
    }

    /// Gives a launch the pass of `turn`, which wraps around, and returns the pass's number.
    pub fn take(&mut self, turn: usize) -> usize {
        self.current = turn % self.count();
        let pass = &mut self.all[self.current];
        pass.launches += 1;
        pass.number
    }
}
