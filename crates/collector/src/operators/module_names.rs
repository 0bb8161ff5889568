//! Names a PyTorch module by the attribute that its caller knows it as.

use rustc_hash::FxHashMap;
use vendor::python::{Object, WeakReference};

use super::CACHE_LIMIT;

#[derive(Default)]
pub struct ModuleNames(FxHashMap<(usize, usize), (WeakReference, String)>);

impl ModuleNames {
    /// As `layers.3:Block`, or the class alone if `module` is no part of `caller`. The first time
    /// that a module is met, this waits for the interpreter's lock.
    pub fn get(&mut self, caller: Option<Object>, module: Object) -> &str {
        let key = (caller.map_or(0, Object::address), module.address());
        if !self.0.get(&key).is_some_and(|(reference, _)| reference.refers_to(module)) {
            if self.0.len() >= CACHE_LIMIT {
                self.0.clear();
            }
            let class = module.class_name().to_string_lossy();
            let attribute = caller.and_then(|caller| caller.submodule_name(module));
            let name =
                attribute.map_or(class.to_string(), |attribute| format!("{attribute}:{class}"));
            self.0.insert(key, (module.weak_reference(), name));
        }
        &self.0[&key].1
    }
}
