//! The passes of one process on one GPU, and which of them is the best to change to.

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
}

impl Passes {
    pub fn new(numbers: Vec<usize>, groups: &[Vec<String>]) -> Self {
        let pass = |number: usize| Pass { number, counters: groups[number].len(), launches: 0 };
        Self { all: numbers.into_iter().map(pass).collect(), current: 0 }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The pass of the lowest `rank`. Among equals, the current one needs no change. Else one that
    /// few launches took lasts longest, and one with few counters is up to five times quicker to
    /// set up.
    pub fn best_by<R: Ord>(&self, rank: impl Fn(usize) -> R) -> Option<usize> {
        let in_turn = (self.current..self.count()).chain(0..self.current);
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
