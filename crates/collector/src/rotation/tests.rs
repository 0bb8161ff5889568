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

fn holding(groups: &[Vec<String>]) -> Rotation {
    let schedule = Schedule::UntilCovered { launches: 1 };
    let settings = CounterSettings { schedule, ..Default::default() };
    Rotation::new(&settings, groups).unwrap().holding_passes()
}

/// Eight layers of twelve kernels, between kernels that come once a step.
fn step() -> String {
    format!("uvw{}xyz", "abcdefghijkl".repeat(8))
}

#[test]
fn once_steps_recur_a_pass_lasts_a_step_and_as_many_steps_as_passes_cover_every_site() {
    let mut rotation = holding(&vec![vec![String::new()]; 10]);
    let steps: Vec<String> = (0..12).map(|_| passes_of(&mut rotation, &step())).collect();
    assert!(!steps[1].contains('-'), "the second step is measured whole: {}", steps[1]);
    let mut passes: Vec<char> = steps[2..].concat().chars().filter(|&pass| pass != '-').collect();
    passes.dedup();
    assert!(passes.len() <= 10, "{passes:?}");
    assert_eq!(steps[11], "-".repeat(step().len()));
}

#[test]
fn holding_passes_does_not_slow_a_loop() {
    let mut rotation = holding(&vec![vec![String::new()]; 4]);
    assert_eq!(passes_of(&mut rotation, "aaaaaaaaa"), "012301---");
}

#[test]
fn a_shape_that_appears_among_steps_does_not_wait_for_the_next() {
    let mut rotation = holding(&vec![vec![String::new()]; 6]);
    passes_of(&mut rotation, &step().repeat(4));
    let late = passes_of(&mut rotation, &step().replace('f', "F"));
    let mut taken: Vec<char> = late.chars().skip(8).step_by(12).take(6).collect();
    taken.sort_unstable();
    assert_eq!(String::from_iter(taken), "012345");
}

#[test]
fn a_launch_after_a_copy_of_memory_takes_a_pass_that_caches_do_not_sway() {
    let timed = |name: &str| vec![name.to_owned(), journal::rows::HARDWARE_DURATION.to_owned()];
    let untimed = vec!["smsp__sass_inst_executed.sum".to_owned()];
    let mut rotation = holding(&[timed("dram__bytes.sum"), untimed, timed("smsp__warps.sum")]);
    let site = rotation.new_site("a", Shape::default()).unwrap();
    assert!(matches!(rotation.next_kept("a", Shape::default()), Turn::Measure { pass: 2, .. }));
    assert_eq!(rotation.gaps(site), (1, vec![0, 1]));
    assert!(rotation.new_site("a", Shape::default()).is_none());
    passes_of(&mut rotation, "aa");
    assert_eq!(rotation.gaps(site), (1, vec![]));
}

#[test]
fn the_set_up_of_a_program_of_steps_changes_no_pass_if_it_can_be_replayed() {
    let launches = format!("abcdefghijklmnopqrstABCDEFGHIJKLMNOPQRST{}", "xxxyyyzzz".repeat(4));
    let passes_taken = |can_keep: bool| {
        let mut rotation = holding(&vec![vec![journal::rows::HARDWARE_DURATION.to_owned()]; 10]);
        let turns = launches.chars().map(String::from).map(|name| {
            let is_kept = can_keep && rotation.new_site(&name, Shape::default()).is_some();
            rotation.deal(&name, Shape::default(), is_kept)
        });
        let pass = |turn| if let Turn::Measure { pass, .. } = turn { Some(pass) } else { None };
        turns.filter_map(pass).max()
    };
    assert_eq!([passes_taken(true), passes_taken(false)], [Some(0), Some(9)]);
}

#[test]
fn the_pass_that_ends_a_session_comes_last() {
    let timed = vec![journal::rows::HARDWARE_DURATION.to_owned()];
    let instructions = vendor::cupti::profiler::INSTRUCTION_TOTALS.map(String::from).to_vec();
    let mut rotation = holding(&[timed.clone(), vec![String::new()], instructions, timed]);
    assert_eq!(passes_of(&mut rotation, "aaaa"), "0321");
}
