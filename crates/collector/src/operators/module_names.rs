//! Names a PyTorch module by the attribute that its caller knows it as.
//!
//! That takes the interpreter's lock. In a vendor's callback, the thread that has the lock may be
//! waiting for this one, so names are learnt earlier: when Python calls an operator.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use vendor::python::{Frame, Object, WeakReference};

use super::CACHE_LIMIT;
use super::code::{Functions, Role};

#[derive(Default)]
pub struct ModuleNames(FxHashMap<(usize, usize), (WeakReference, String)>);

fn key(caller: Option<Object>, module: Object) -> (usize, usize) {
    (caller.map_or(0, Object::address), module.address())
}

impl ModuleNames {
    /// As `layers.3:Block`, or the class alone if `module` is no part of `caller` or has not been
    /// learnt. It never waits.
    pub fn get<'a>(&'a mut self, caller: Option<Object>, module: Object<'a>) -> Cow<'a, str> {
        if !self.knows(caller, module) {
            if !module.is_locked() {
                return module.class_name().to_string_lossy();
            }
            self.learn(caller, module);
        }
        Cow::Borrowed(&self.0[&key(caller, module)].1)
    }

    /// Learns the running modules. The first time that one is met, this waits for the lock.
    pub fn learn_running(&mut self, frame: Option<Frame>, functions: &mut Functions) {
        let frames = std::iter::successors(frame, |frame| frame.caller());
        let calls = frames.filter(|&frame| functions.of(frame).role == Role::ModuleCall);
        let mut modules = calls.filter_map(|frame| frame.variable(0)).peekable();
        while let Some(module) = modules.next() {
            let caller = modules.peek().copied();
            if !self.knows(caller, module) {
                self.learn(caller, module);
            }
        }
    }

    fn knows(&self, caller: Option<Object>, module: Object) -> bool {
        self.0.get(&key(caller, module)).is_some_and(|(reference, _)| reference.refers_to(module))
    }

    fn learn(&mut self, caller: Option<Object>, module: Object) {
        if self.0.len() >= CACHE_LIMIT {
            self.0.clear();
        }
        let class = module.class_name().to_string_lossy();
        let attribute = caller.and_then(|caller| caller.submodule_name(module));
        let name = attribute.map_or(class.to_string(), |attribute| format!("{attribute}:{class}"));
        self.0.insert(key(caller, module), (module.weak_reference(), name));
    }
}
