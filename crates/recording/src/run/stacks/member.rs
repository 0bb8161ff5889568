//! One process of the family that is sampled, up to its end or its next `exec`.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{fs, thread};

use host::{Error, Target, Tree};
use journal::Settings;
use journal::rows::{SAMPLE_NS, ThreadState};

use super::home::Home;
use super::rows::Rows;
use crate::run::descendants::own_processor_time;

/// The least ticks from one look to the next, and the part of a core that looking may take.
struct Pace {
    ticks: u64,
    duty: u64,
}

/// A wait or a copy of a few hundred microseconds is then soon seen.
const PYTHON: Pace = Pace { ticks: 1, duty: 16 };
/// Each look holds up the running threads.
const NATIVE: Pace = Pace { ticks: 5, duty: 16 };
/// Launchers and workers, and a program before it has started the GPU.
const ASIDE: Pace = Pace { ticks: 10, duty: 200 };
/// Those among them that have only slept for [`DORMANT_TICKS`], as a compiler's pool does.
const DORMANT: Pace = Pace { ticks: 100, duty: 200 };
const DORMANT_TICKS: u64 = 2000;
/// A long run has samples enough: each minute adds a tick between looks, up to this many.
const MOST_ADDED_TICKS: u64 = 9;
const TICKS_A_MINUTE: u64 = 60_000_000_000 / SAMPLE_NS;
/// The looks over which their cost is averaged.
const AVERAGED_LOOKS: u64 = 32;

pub struct Member {
    pid: u32,
    status: Status,
    pub home: Option<Home>,
    pub rows: Rows,
    /// Why it is not sampled, until that has been written.
    pub refusal: Option<Error>,
    pub has_ended: bool,
    pub next_tick: u64,
    target: Option<Target>,
    first_tick: u64,
    last_awake_tick: u64,
    /// A program may load Python at any time.
    next_opening: u64,
    cost_ns: u64,
}

struct Status {
    parent: u32,
    /// Tells processes with one pid apart.
    start_time: u64,
    /// The start of its stack and its file, which change with an `exec`; `None` if they are secret.
    program: Option<(u64, u64)>,
}

impl Status {
    /// `None` once it has ended.
    fn of(pid: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let fields: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
        let number = |position: usize| fields.get(position)?.parse::<u64>().ok();
        let file = fs::metadata(format!("/proc/{pid}/exe")).ok().map(|file| file.ino());
        let (parent, start_time) = (number(1)? as u32, number(19)?);
        (fields[0] != "Z").then_some(Self { parent, start_time, program: number(25).zip(file) })
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.start_time == earlier.start_time
            && self.program.is_none_or(|program| Some(program) == earlier.program)
    }
}

impl Member {
    pub fn new(pid: u32, tick: u64) -> Option<Self> {
        Some(Self {
            pid,
            status: Status::of(pid)?,
            home: None,
            rows: Rows::default(),
            refusal: None,
            has_ended: false,
            next_tick: u64::MAX,
            target: None,
            first_tick: tick,
            last_awake_tick: tick,
            next_opening: tick,
            cost_ns: 0,
        })
    }

    pub fn parent(&self) -> u32 {
        self.status.parent
    }

    pub fn uses_gpu(&self) -> bool {
        self.home.as_ref().is_some_and(|home| home.has_work)
    }

    pub fn survey(&mut self, tick: u64, settings: &Settings, left: &BTreeSet<PathBuf>) {
        match Status::of(self.pid).filter(|_| !self.has_ended) {
            Some(now) if now.continues(&self.status) => {}
            // A new folder would be that of the program which now has this pid.
            Some(_) => return self.close(),
            None => return self.end(settings, left),
        }
        if self.follow_home(settings, left) {
            (self.first_tick, self.next_opening) = (tick, tick);
            self.next_tick = self.target.as_ref().map_or(u64::MAX, |_| tick);
        }
        self.rows.close_old();
        if self.target.is_none() && tick >= self.next_opening {
            self.next_opening = tick + (tick - self.first_tick) / 2;
            // Compilers, shells and programs that gain privileges are never stopped.
            match Target::open(self.pid, self.home.is_some()) {
                Ok(target) => (self.target, self.next_tick) = (Some(target), tick),
                Err(Error::NotPython | Error::Ended) => {}
                Err(error) => (self.refusal, self.next_opening) = (Some(error), u64::MAX),
            }
        }
    }

    pub fn end(&mut self, settings: &Settings, left: &BTreeSet<PathBuf>) {
        self.follow_home(settings, left);
        self.close();
    }

    fn close(&mut self) {
        self.home.iter_mut().for_each(Home::follow);
        self.rows.close_all();
        (self.has_ended, self.target, self.next_tick) = (true, None, u64::MAX);
    }

    /// Returns whether it has a new one.
    fn follow_home(&mut self, settings: &Settings, left: &BTreeSet<PathBuf>) -> bool {
        let latest =
            (!self.uses_gpu()).then(|| journal::outside::process_folder(settings, self.pid));
        let is_known = |folder: &PathBuf| self.home.as_ref().is_some_and(|it| it.folder == *folder);
        let new = latest.flatten().filter(|folder| !left.contains(folder) && !is_known(folder));
        let is_new = new.map(|folder| self.home = Some(Home::new(folder, settings))).is_some();
        self.home.iter_mut().for_each(Home::follow);
        is_new
    }

    /// `chance` is any random number.
    pub fn look(&mut self, tick: u64, chance: u64, tree: &mut Tree) {
        /// On one core, the sampler's time is the program's.
        static HAS_SPARE_CORE: LazyLock<bool> =
            LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));
        let Some(target) = &mut self.target else { return };
        let pace = match &self.home {
            Some(home) if !home.may_be_collecting() => {
                self.next_tick = tick + ASIDE.ticks;
                return self.rows.close_all();
            }
            Some(_) if target.is_native() => NATIVE,
            Some(_) => PYTHON,
            None if tick - self.last_awake_tick > DORMANT_TICKS => DORMANT,
            None => ASIDE,
        };
        let added = ((tick - self.first_tick) / TICKS_A_MINUTE).min(MOST_ADDED_TICKS);
        let duty = if *HAS_SPARE_CORE { pace.duty } else { ASIDE.duty };
        let ticks = (pace.ticks + added).max((self.cost_ns * duty).div_ceil(SAMPLE_NS));
        self.next_tick = tick + ticks.div_ceil(2) + chance % ticks;

        let before = own_processor_time();
        match target.look(tree) {
            Ok(looks) => {
                if looks.is_empty() || looks.iter().any(|look| look.state != ThreadState::Blocked) {
                    self.last_awake_tick = tick;
                }
                self.rows.add(&looks, tick, ticks);
            }
            Err(error) => {
                (self.target, self.next_tick) = (None, u64::MAX);
                if let Error::Refused(_) = error {
                    (self.refusal, self.next_opening) = (Some(error), u64::MAX);
                }
            }
        }
        // Reading a file's symbols takes long, and happens once.
        let cost_ns = ((own_processor_time() - before).as_nanos() as u64)
            .min(4 * self.cost_ns + SAMPLE_NS / 4);
        self.cost_ns = (self.cost_ns * (AVERAGED_LOOKS - 1) + cost_ns) / AVERAGED_LOOKS;
    }
}
