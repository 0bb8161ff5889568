//! What a long recording adds to the program's memory.

use crate::Scene;
use crate::support::Run;

/// The peak of resident memory in KiB: before the first launch, after `early` and after all.
fn peaks_kib(early: u64, all: u64) -> [u64; 3] {
    let scene = Scene::new();
    let launch = |count: u64| format!("launch {count} work 10; sync; print-peak-kib");
    let script = format!("print-peak-kib; {}; {}", launch(early), launch(all - early));
    let printed = scene.record(&["-q"], &script).run().succeeds().stdout;
    assert_eq!((scene.kernel_count(), scene.losses()), (all, vec![]));
    let peaks: Vec<u64> = printed.lines().map(|line| line.parse().unwrap()).collect();
    peaks.try_into().unwrap()
}

#[test]
fn memory_does_not_grow_with_the_launches() {
    let [_, early, late] = peaks_kib(100_000, 400_000);
    // At this rate, ten million launches would take 256 MB.
    assert!(late - early < 7500, "{early} KiB, then {late}");
}

#[test]
#[ignore = "takes minutes"]
fn ten_million_launches_are_counted_exactly_within_256_megabytes() {
    let [start, _, end] = peaks_kib(100_000, 10_000_000);
    assert!(end - start < 250_000, "{start} KiB, then {end}");
}
