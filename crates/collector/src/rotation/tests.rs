use journal::DispatchFilter;

use super::*;

fn rotation(schedule: Schedule, filter: DispatchFilter, passes: usize) -> Rotation {
    let settings = CounterSettings { schedule, filter, ..Default::default() };
    Rotation::new(&settings, &vec![vec![String::new()]; passes]).unwrap()
}

/// A letter is a kernel, in upper case with a second shape. The answer has a pass or `-` for each.
fn passes_of(rotation: &mut Rotation, launches: &str) -> String {
    let launch = |letter: char| {
        let shape = Shape { shared_bytes: letter.is_uppercase().into(), ..Shape::default() };
        match rotation.next(&letter.to_lowercase().to_string(), shape) {
            Turn::Measure { pass, .. } => pass.to_string(),
            _ => "-".to_owned(),
        }
    };
    launches.chars().map(launch).collect()
}

#[test]
fn as_many_launches_as_passes_cover_a_kernel_and_then_it_runs_freely() {
    let mut rotation = rotation(Schedule::UntilCovered { launches: 1 }, Default::default(), 4);
    assert_eq!(passes_of(&mut rotation, "aaaaaaaaa"), "012301---");
}

#[test]
fn one_kernel_at_two_places_of_a_step_is_covered_at_each() {
    let mut rotation = rotation(Schedule::UntilCovered { launches: 1 }, Default::default(), 2);
    let steps: Vec<String> = (0..4).map(|_| passes_of(&mut rotation, "xyazwa")).collect();
    for place in [2, 5] {
        let mut taken: Vec<u8> = steps.iter().map(|step| step.as_bytes()[place]).collect();
        taken.sort_unstable();
        assert_eq!(taken, b"--01");
    }
    assert_eq!(steps[3], "------");
}

#[test]
fn the_kernels_of_a_step_share_a_pass() {
    let mut rotation = rotation(Schedule::UntilCovered { launches: 1 }, Default::default(), 3);
    passes_of(&mut rotation, "cd");
    let steps: Vec<String> = (0..2).map(|_| passes_of(&mut rotation, "abcd")).collect();
    assert_eq!(steps, ["0011", "1122"]);
}

#[test]
fn a_second_loop_takes_the_passes_with_fewer_counters_first() {
    let schedule = Schedule::UntilCovered { launches: 1 };
    let groups = [5, 3, 1, 2].map(|counters| vec![String::new(); counters]);
    let settings = CounterSettings { schedule, ..Default::default() };
    let mut rotation = Rotation::new(&settings, &groups).unwrap();
    assert_eq!(passes_of(&mut rotation, "aaaabbbb"), "01233210");
}

#[test]
fn the_fixed_schedules_turn_by_device_kernel_or_shape() {
    let turns = |schedule| passes_of(&mut rotation(schedule, Default::default(), 3), "aAabbaaa");
    assert_eq!(turns(Schedule::ByDevice { interval: 2 }), "00112200");
    assert_eq!(turns(Schedule::ByKernel), "01201012");
    assert_eq!(turns(Schedule::ByShape), "00101201");
}

#[test]
fn filters_select_by_name_and_iteration() {
    let filter = DispatchFilter {
        include: Some("[ab]".to_owned()),
        exclude: Some("b".to_owned()),
        iterations: vec![2..=3, 5..=5],
    };
    let mut rotation = rotation(Schedule::ByKernel, filter, 9);
    assert_eq!(passes_of(&mut rotation, "abcabcaaaa"), "---0--1-2-");
}

#[test]
fn collectives_are_never_measured() {
    let mut rotation = rotation(Schedule::ByKernel, Default::default(), 1);
    let symbol = "_Z40ncclDevKernel_AllReduce_Sum_bf16_RING_LLP11ncclDevCommmP8ncclWork";
    assert_eq!(rotation.next(symbol, Shape::default()), Turn::WaitsOnPeers);
}
