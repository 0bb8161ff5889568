//! The program's step, judged by how far apart the launches of one site lie. Times here are
//! numbers of launches on one GPU.

/// A site that comes steadily at this distance or more is taken to come once a step. Layers are
/// shorter.
const SHORTEST_STEP: u64 = 96;
/// What recurs more rarely is a request or an epoch, of which a program has too few to wait for.
const LONGEST_STEP: u64 = 4096;
/// Bounds the launches that are measured only to show a whole step.
const LONGEST_YOUTH: u64 = 2048;
/// New sites keep coming for about this long.
pub const LAUNCHES_OF_A_START: u64 = 512;
/// A program with this many sites runs in steps.
pub const SITES_OF_STEPS: u64 = 32;

#[derive(Default)]
pub struct Steps {
    /// The longest of the recent gaps.
    length: u64,
    /// When that gap was last seen.
    witnessed: u64,
    /// The longest gap since then.
    runner_up: u64,
    have_recurred: bool,
    sites: u64,
    /// When the last of them came first.
    last_new_site: u64,
}

/// When the launches of one site came.
pub struct Rhythm {
    first: u64,
    last: u64,
    gap: u64,
    is_once_a_step: bool,
    /// It began among steps, as kernels do whose shapes grow with each. It may not last.
    is_latecomer: bool,
}

impl Rhythm {
    pub fn age(&self, now: u64) -> u64 {
        now - self.first
    }
}

impl Steps {
    pub fn begin(&mut self, now: u64) -> Rhythm {
        (self.sites, self.last_new_site) = (self.sites + 1, now);
        let is_latecomer = self.have_recurred;
        Rhythm { first: now, last: now, gap: 0, is_once_a_step: false, is_latecomer }
    }

    pub fn follow(&mut self, site: &mut Rhythm, now: u64) {
        let gap = now - std::mem::replace(&mut site.last, now);
        site.is_once_a_step = gap == std::mem::replace(&mut site.gap, gap) && gap >= SHORTEST_STEP;
        self.have_recurred |= site.is_once_a_step;
        // A length that does not come again within itself was no step's.
        let is_stale = now - self.witnessed > self.length;
        if (1..LONGEST_STEP).contains(&gap) {
            self.runner_up = self.runner_up.max(gap);
            if gap >= self.length || is_stale {
                (self.length, self.witnessed) = (std::mem::take(&mut self.runner_up), now);
            }
        }
    }

    /// Whether a program of steps is still in its first, which also sets things up.
    pub fn are_starting(&self, now: u64) -> bool {
        let has_new_sites = now - self.last_new_site < self.sites;
        let is_early = now < LAUNCHES_OF_A_START && self.length < SHORTEST_STEP;
        self.sites >= SITES_OF_STEPS && has_new_sites && is_early
    }

    /// Whether a site that has taken `gains` passes is keeping up with one for each step.
    pub fn can_wait(&self, site: &Rhythm, gains: u64) -> bool {
        let is_hurried = site.is_once_a_step || (site.is_latecomer && self.is_young(site));
        !is_hurried && site.last - site.first < gains * self.length
    }

    /// In its first two steps. The first also sets things up, so the second shows a whole step.
    pub fn is_young(&self, site: &Rhythm) -> bool {
        site.last - site.first < (2 * self.length).min(LONGEST_YOUTH)
    }
}
