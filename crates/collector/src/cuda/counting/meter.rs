//! Drives CUPTI's profiler. Consecutive launches that take the same pass share one setup of the
//! hardware and one read-out.

use std::time::{Duration, Instant};

use journal::rows::{Cause, CounterPass, CounterValue, Severity};
use vendor::Result;
use vendor::cuda::Handle;
use vendor::cupti::profiler::{Chip, Configuration, CounterData, Names, Purpose, Replay, Session};
use vendor::cupti::profiler::{LAUNCH_FACTS, counted, counts_instructions, patches_kernel};

use super::instructions::InstructionPass;
use crate::cuda::Cuda;
use crate::exit::finish_before_profiler_ends;

/// How many launches a pass has room for, which is enough for the sites of a usual step. Each takes
/// about 100 KiB in each group.
const LAUNCHES_PER_PASS: usize = 64;

/// One run of a kernel with the counters on.
#[derive(Clone)]
pub struct Measured {
    pub row: CounterPass,
    /// Those that the launch took in its runs before this. Their counters are not written twice.
    pub earlier_passes: Vec<usize>,
}

struct Group {
    counters: Vec<&'static String>,
    names: Names,
    configuration: Configuration,
    blank: CounterData,
    /// It is counted by code that is patched into the kernel, in the kernel's one run.
    patches: bool,
    was_evaluated: bool,
}

struct Running {
    session: Session<'static>,
    context: usize,
    patches: bool,
}

pub struct Meter {
    cuda: &'static Cuda,
    chip: Chip<'static>,
    /// By pass. The one that counts instructions comes last, and has none.
    groups: Vec<Group>,
    pub instructions: InstructionPass,
    replay: Replay,
    pub wants_facts: bool,
    capacity: usize,
    running: Option<Running>,
    /// The pass that the hardware is set up for.
    open: Option<usize>,
    opened: Instant,
    /// The last may still be under way.
    launches: Vec<Measured>,
}

impl Meter {
    /// # Safety
    /// `context` must be current, and belong to `device`.
    pub unsafe fn new(
        cuda: &'static Cuda,
        (device, context): (u32, Handle),
        groups: &'static [Vec<String>],
        replay_kernels: bool,
    ) -> Result<Self> {
        let chip = Chip::new(&cuda.cupti, &cuda.cupti.chip_name(device)?, Purpose::Launches)?;
        let capacity = if replay_kernels { 1 } else { LAUNCHES_PER_PASS };
        let group = |group: &'static Vec<String>| {
            let counters: Vec<_> = counted(group).collect();
            let names = Names::new(&counters);
            Ok(Group {
                configuration: chip.configure(&names)?,
                // SAFETY: the caller vouches for the context.
                blank: unsafe { CounterData::blank(&cuda.cupti, context, &names, capacity) }?,
                patches: !replay_kernels && counters.iter().any(|name| patches_kernel(name)),
                was_evaluated: false,
                counters,
                names,
            })
        };
        Ok(Self {
            wants_facts: groups.iter().flatten().any(|name| LAUNCH_FACTS.contains(&name.as_str())),
            instructions: InstructionPass::new(cuda, device),
            groups: groups
                .iter()
                .filter(|group| !counts_instructions(group))
                .map(group)
                .collect::<Result<_>>()?,
            replay: if replay_kernels { Replay::Kernel } else { Replay::Never },
            running: None,
            open: None,
            opened: Instant::now(),
            launches: Vec::new(),
            cuda,
            chip,
            capacity,
        })
    }

    /// Sets the hardware up for `pass`.
    ///
    /// # Safety
    /// `handle` must be the current context, and live until the session is ended.
    pub unsafe fn prepare(&mut self, handle: Handle, pass: usize) -> Result<()> {
        let counts_instructions = pass == self.groups.len();
        // SAFETY: the caller vouches for the context.
        unsafe { self.instructions.set_next(counts_instructions.then_some(handle)) };
        if counts_instructions {
            self.end_pass()?;
            // Both would patch the kernel, and CUPTI's replay would run it many times.
            if self.replay == Replay::Kernel
                || self.running.as_ref().is_some_and(|running| running.patches)
            {
                self.end_session();
            }
            return Ok(());
        }
        let (context, patches) = (handle as usize, self.groups[pass].patches);
        // CUPTI crashes at the end of a session in which another pass followed one that patches.
        let is_unfit =
            |running: &Running| running.context != context || (running.patches && !patches);
        let needs_new_session = self.running.as_ref().is_some_and(is_unfit);
        if needs_new_session || self.open != Some(pass) || self.launches.len() >= self.capacity {
            self.end_pass()?;
        }
        if needs_new_session {
            self.end_session();
        }
        let Running { session, patches: has_patched, .. } = match &mut self.running {
            Some(running) => running,
            none => {
                let (cupti, blanks) = (&self.cuda.cupti, self.groups.iter().map(|one| &one.blank));
                // SAFETY: the context is current now, and is made so for every later use.
                let session =
                    unsafe { Session::begin(cupti, handle, blanks, self.capacity, self.replay) }?;
                finish_before_profiler_ends();
                none.insert(Running { session, context, patches })
            }
        };
        *has_patched = patches;
        if self.open.replace(pass).is_none() {
            let Group { configuration, blank, .. } = &self.groups[pass];
            // SAFETY: the groups never change, and the session was begun with their data.
            unsafe { session.begin_pass(configuration, blank) }?;
            self.opened = Instant::now();
        }
        Ok(())
    }

    /// In the pass that was prepared last.
    pub fn patches_kernel(&self) -> bool {
        self.instructions.is_next() || self.running.as_ref().is_some_and(|running| running.patches)
    }

    /// How long ago the last pass was set up.
    pub fn pass_age(&self) -> Duration {
        self.opened.elapsed()
    }

    /// In the order that costs least: the current one needs no change, and after one that patches
    /// kernels the session must begin anew.
    pub fn order(&self, passes: &mut [usize]) {
        let patches = |pass: usize| self.groups.get(pass).is_some_and(|group| group.patches);
        passes.sort_by_key(|&pass| (patches(pass), self.open != Some(pass), pass));
    }

    /// Measures the launch that is about to be made.
    pub fn start(&mut self, measured: Measured) -> Result<()> {
        self.instructions.start(measured.row);
        let (Some(running), Some(_)) = (&mut self.running, self.open) else { return Ok(()) };
        self.launches.push(measured);
        running.session.set_measuring(true)
    }

    pub fn stop(&mut self, has_launched: bool) -> Result<()> {
        if self.instructions.is_next() {
            self.instructions.stop(has_launched);
            return Ok(());
        }
        self.running.iter_mut().try_for_each(|running| running.session.set_measuring(false))?;
        if has_launched {
            return Ok(());
        }
        self.launches.pop();
        self.end_pass()
    }

    /// Waits for the measured kernels, and puts their counters in the journal.
    pub fn end_pass(&mut self) -> Result<()> {
        let (Some(Running { session, context, .. }), Some(pass)) =
            (&mut self.running, self.open.take())
        else {
            return Ok(());
        };
        let (launches, recorder) = (std::mem::take(&mut self.launches), self.cuda.recorder);
        // SAFETY: the session ends before its context does.
        let ranges =
            unsafe { self.cuda.driver.in_context(*context as Handle, || session.end_pass()) }??;
        if ranges != launches.len() {
            let message = "CUPTI returned counters for another number of kernels than were \
                           launched. They cannot be told apart, and are left out.";
            let count = Some(launches.len() as u64);
            recorder.loss(Cause::CountersUnmatched, Severity::Lost, count, message);
            return Ok(());
        }
        let Group { counters, names, .. } = &self.groups[pass];
        for (range, Measured { row, earlier_passes }) in launches.iter().enumerate() {
            let values = self.chip.evaluate(session.data(), range, names)?;
            let is_new = |name| {
                !earlier_passes.iter().any(|&one| {
                    self.groups.get(one).is_some_and(|group| group.counters.contains(name))
                })
            };
            recorder.write(|batch| {
                batch.push(row);
                let pairs = counters.iter().zip(values);
                for (name, value) in
                    pairs.filter(|&(name, value)| value.is_finite() && is_new(name))
                {
                    let (dispatch_id, name) = (row.dispatch_id, batch.text(name));
                    batch.push(&CounterValue { dispatch_id, name, value, ..Default::default() });
                }
            });
        }
        if ranges > 0 && !std::mem::replace(&mut self.groups[pass].was_evaluated, true) {
            finish_before_profiler_ends();
        }
        Ok(())
    }

    /// For when ending it would wait for ever.
    pub fn abandon_session(&mut self) {
        self.open = None;
        std::mem::forget(self.running.take());
    }

    pub fn end_session(&mut self) {
        self.open = None;
        self.launches.clear();
        if let Some(Running { session, context, .. }) = self.running.take() {
            // SAFETY: this comes before the context is destroyed.
            let _ = unsafe { self.cuda.driver.in_context(context as Handle, || drop(session)) };
        }
    }
}
