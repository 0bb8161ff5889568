//! The YAML in which users define derived counters and metric panels.

#![no_main]

use std::sync::LazyLock;

use metrics::{Catalog, DerivedCounters};

const ARCHITECTURE: &str = "gfx90a";

static BUILT_IN: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::builtin(ARCHITECTURE).unwrap().select(&["2.1"]).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut counters = DerivedCounters::default();
    if counters.add_yaml(text).is_ok() {
        for (counter, _) in counters.on(ARCHITECTURE) {
            counters.inputs(&counter.name, ARCHITECTURE);
        }
    }
    let folder = warpwave_fuzz::folder();
    std::fs::write(folder.path().join("0200_panel.yaml"), text).unwrap();
    let _ = BUILT_IN.clone().with_panels_from(folder.path());
});
