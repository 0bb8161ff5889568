//! The commands and the example in the manual.

use crate::fixture::{Workload, amd_data};
use crate::support::{Run, repository, warpwave};

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

#[test]
fn every_command_runs() {
    let Some(input) = amd_data("workloads/mem_levels_HBM/MI200") else { return };
    let page = page("metrics.md");
    let commands: Vec<_> =
        page.split('`').filter_map(|one| one.strip_prefix("warpwave ")).collect();
    assert!(commands.len() > 10);
    for command in commands {
        let words = command.split(' ').map(|word| word.replace("INPUT", input.to_str().unwrap()));
        assert!(warpwave().args(words).run().succeeds().stdout.lines().count() > 3, "{command}");
    }
}

#[test]
fn the_derived_counter_works() {
    let page = page("metric-catalog.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    let workload =
        Workload::of_passes(&[&[("K", 64, 9, "SQ_WAVES=608")]]).with("own.yaml", example);
    assert_eq!(workload.cells(&["-E", "own.yaml"]).value("WAVES_PER_CU", "Avg"), Some(2.0));
}
