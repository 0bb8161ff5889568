//! Which runtime and driver calls are traced. Most of a framework's calls only ask for the current
//! device or the last error, and tracing those would be most of the cost.

use journal::rows::Api;
use journal::settings::Domains;
use vendor::cupti::Cupti;
use vendor::cupti::activity::kind;
use vendor::cupti::callbacks::{domain, plain_name};

use super::shortcomings::Omen;

/// What follows `cuda` or `cu` in a call that launches, copies, allocates or waits.
const MAIN_CALLS: &[&str] = &[
    "Launch",
    "GraphLaunch",
    // The launches between a beginning and its end run nothing, so no kernel is missing.
    "StreamBeginCapture",
    "StreamBeginRecapture",
    "StreamEndCapture",
    "Memcpy",
    "Memset",
    "MemPrefetch",
    "Malloc",
    "Free",
    "HostAlloc",
    "HostRegister",
    "HostUnregister",
    "MemAlloc",
    "MemFree",
    "MemHostAlloc",
    "MemHostRegister",
    "MemHostUnregister",
    "MemCreate",
    "MemRelease",
    "MemMap",
    "MemUnmap",
    "DeviceSynchronize",
    "ThreadSynchronize",
    "CtxSynchronize",
    "StreamSynchronize",
    "StreamWait",
    "EventSynchronize",
    "EventRecord",
    "WaitExternal",
];

/// Parts of the names of calls that only ask, which CUPTI has no need to hear of.
const QUESTIONS: &[&str] = &[
    "GetDevice",
    "GetCurrent",
    "GetState",
    "GetAttribute",
    "LastError",
    "IsCapturing",
    "GetCaptureInfo",
    "Priority",
    "Occupancy",
    "CallConfiguration",
];

pub(super) struct Calls {
    runtime: Family,
    driver: Family,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    pub name: &'static str,
    /// Whether its calls go in the journal. CUPTI reports others too, if it is old.
    pub is_wanted: bool,
    pub creates_stream: bool,
    pub omen: Option<Omen>,
}

impl Function {
    /// Whether what it does bears on later windows.
    fn is_lasting(&self) -> bool {
        self.creates_stream || self.omen.is_some()
    }
}

/// The functions of one library.
struct Family {
    domain: u32,
    kind: u32,
    by_id: Vec<Function>,
    can_select: bool,
    /// Tracing whole families hooks each of these calls so many times, in a process with one context.
    hooks: usize,
}

impl Calls {
    pub fn new(cupti: &Cupti, domains: &Domains) -> Self {
        let family = |api, domain, kind, hooks| {
            let mut by_id = Vec::new();
            for (id, name) in cupti.calls(domain) {
                let name = plain_name(name);
                let is_wanted = domains.apis.contains(&api) && (domains.all_calls || is_main(name));
                by_id.resize(id as usize, Function::default());
                by_id.push(Function {
                    name,
                    is_wanted,
                    creates_stream: name.contains("StreamCreate"),
                    omen: Omen::of_call(name),
                });
            }
            Family { domain, kind, by_id, can_select: cupti.can_select_calls(), hooks }
        };
        Self {
            runtime: family(Api::Runtime, domain::RUNTIME_API, kind::RUNTIME, 4),
            driver: family(Api::Driver, domain::DRIVER_API, kind::DRIVER, 2),
        }
    }

    pub fn function(&self, api: Api, id: u32) -> Option<Function> {
        let family = if api == Api::Driver { &self.driver } else { &self.runtime };
        family.by_id.get(id as usize).copied()
    }

    /// If CUPTI 13.0 `is_late`, it traces a family only as a whole, from which calls can be left out.
    pub fn set_traced(&self, cupti: &Cupti, on: bool, is_late: bool) -> vendor::Result<()> {
        let families = [&self.runtime, &self.driver];
        for family in families.into_iter().filter(|family| is_late || !family.can_select) {
            cupti.set_kind(family.kind, on)?;
        }
        // Only now, since the driver's family hooks the runtime's calls too.
        for family in families.into_iter().filter(|family| family.can_select) {
            if is_late {
                family.leave_out_unwanted(cupti, on)?;
            }
            family
                .set_traced(cupti, on, |function| function.is_wanted && !function.is_lasting())?;
        }
        Ok(())
    }

    /// Apart from the rest, because these are traced outside windows too.
    pub fn set_lasting_traced(&self, cupti: &Cupti, on: bool) -> vendor::Result<()> {
        let mut families =
            [&self.runtime, &self.driver].into_iter().filter(|family| family.can_select);
        families.try_for_each(|family| family.set_traced(cupti, on, Function::is_lasting))
    }
}

impl Family {
    /// Leaving a call out stops its records but removes only one hook, and the rest cost as much as
    /// all other tracing. Other calls than questions may have hooks that CUPTI needs itself.
    fn leave_out_unwanted(&self, cupti: &Cupti, is_hooked: bool) -> vendor::Result<()> {
        let is_unwanted = |it: &Function| !(it.is_wanted || it.is_lasting() || it.name.is_empty());
        self.set_traced(cupti, false, is_unwanted)?;
        let is_question =
            |it: &Function| is_unwanted(it) && QUESTIONS.iter().any(|part| it.name.contains(part));
        (1..self.hooks)
            .filter(|_| is_hooked)
            .try_for_each(|_| self.set_traced(cupti, false, is_question))
    }

    fn set_traced(
        &self,
        cupti: &Cupti,
        on: bool,
        selects: impl Fn(&Function) -> bool,
    ) -> vendor::Result<()> {
        let mut selected = (0..).zip(&self.by_id).filter(|(_, function)| selects(function));
        selected.try_for_each(|(id, _)| cupti.set_call_traced(self.domain, id, on))
    }
}

fn is_main(name: &str) -> bool {
    let action = name.strip_prefix("cuda").or(name.strip_prefix("cu")).unwrap_or(name);
    MAIN_CALLS.iter().any(|start| action.starts_with(start))
}
