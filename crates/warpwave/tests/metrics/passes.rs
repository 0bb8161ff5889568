//! Joining the passes of a profile, and filling the gaps of multiplexed ones.

use crate::fixture::{Launch, Workload, long_file};
use crate::support::query;

const COUNTERS: &str = "SELECT dispatch_id, name, value, imputed FROM counters ORDER BY 1, 2";

fn crossed_passes() -> [Vec<Launch<'static>>; 2] {
    [
        vec![("A", 64, 100, "SQ_X=1"), ("B", 64, 1000, "SQ_X=50"), ("A", 64, 200, "SQ_X=2")],
        vec![
            ("B", 64, 3000, "SQ_Y=500"),
            ("A", 64, 300, "SQ_Y=10"),
            ("A", 64, 400, "SQ_Y=20"),
            ("A", 64, 7, "SQ_Y=40"),
        ],
    ]
}

#[test]
fn passes_are_matched_by_kernel_and_the_rest_is_reported() {
    let [first, second] = crossed_passes();
    let workload = Workload::of_passes(&[&first, &second]);
    let sql = "SELECT kernel, group_concat(value ORDER BY name) FROM counters GROUP BY dispatch_id ORDER BY 1, 2";
    assert_eq!(query(workload.path(), sql), ["A|1.0,10.0", "A|2.0,20.0", "A|40.0", "B|50.0,500.0"]);
    let ratio = workload.evaluate(&["SUM(SQ_Y) / SUM(SQ_X)"]).succeeds();
    let ratio =
        ratio.says("Match coverage: 3 of 4 dispatches (75.0%)").says("only: A (1 dispatch)");
    assert_eq!(
        (&*ratio.csv()[0]["value"], &*ratio.csv()[0]["note"]),
        ("10.0", "from 3 of 4 dispatches")
    );
}

#[test]
fn a_joined_file_is_matched_by_kernel_too() {
    let [first, second] = crossed_passes().map(|pass| long_file(&pass));
    let workload = Workload::new().with("pmc_perf.csv", first + second.split_once('\n').unwrap().1);
    assert_eq!(workload.values(&["SUM(SQ_Y) / SUM(SQ_X)", "MAX(SQ_Y / SQ_X)"]), [Some(10.0); 2]);
}

#[test]
fn the_order_of_the_files_makes_no_difference() {
    let [first, second] = crossed_passes();
    let [forward, backward] =
        [[&*first, &second], [&second, &first]].map(|passes| Workload::of_passes(&passes));
    let [forward, backward] =
        [forward, backward].map(|workload| workload.cells(&["-b", "0", "counters"]));
    assert_eq!(forward, backward);
    assert_eq!(forward.value("B", "Sum(ns)"), Some(2000.0));
}

#[test]
fn a_duration_and_a_repeated_counter_are_means() {
    let passes = [(100, "SQ_X=1 SQ_A=1"), (200, "SQ_X=2 SQ_B=1"), (600, "SQ_X=9 SQ_C=1")];
    let [a, b, c] = passes.map(|(duration, counters)| [("A", 64, duration, counters)]);
    let values = Workload::of_passes(&[&a, &b, &c])
        .values(&["SUM(SQ_X)", "SUM(End_Timestamp - Start_Timestamp)"]);
    assert_eq!(values, [Some(4.0), Some(300.0)]);
}

#[test]
fn grids_must_agree_unless_the_profile_joins_by_name() {
    let workload = Workload::of_passes(&[&[("A", 64, 9, "SQ_X=2")], &[("A", 128, 9, "SQ_Y=6")]]);
    assert_eq!(workload.values(&["SUM(SQ_Y) / SUM(SQ_X)"]), [None]);
    let workload = workload.with("profiling_config.yaml", "join_type: kernel\n");
    assert_eq!(workload.values(&["SUM(SQ_Y) / SUM(SQ_X)"]), [Some(3.0)]);
}

fn multiplexed(policy: &str, launches: &[Launch]) -> Workload {
    Workload::of_passes(&[launches])
        .with("profiling_config.yaml", format!("iteration_multiplexing: {policy}\n"))
}

#[test]
fn the_policy_says_which_launches_lend_values() {
    let launches = [("A", 1024, 9, "C1=100"), ("A", 512, 9, "C2=500"), ("A", 1024, 9, "C2=300")];
    let by_name = query(multiplexed("kernel", &launches).path(), COUNTERS);
    let expected = [
        "0|C1|100.0|0",
        "0|C2|500.0|1",
        "1|C1|100.0|1",
        "1|C2|500.0|0",
        "2|C1|100.0|1",
        "2|C2|300.0|0",
    ];
    assert_eq!(by_name, expected);
    let by_shape = query(multiplexed("kernel_launch_params", &launches).path(), COUNTERS);
    assert_eq!(
        by_shape,
        ["0|C1|100.0|0", "0|C2|300.0|1", "1|C2|500.0|0", "2|C1|100.0|1", "2|C2|300.0|0"]
    );
}

#[test]
fn the_workgroup_and_the_lds_size_are_launch_parameters_too() {
    let file = long_file(&[("A", 256, 9, "C1=1"), ("A", 256, 9, "C2=2")]);
    let imputed = |policy: &str, sizes: &str| {
        let file = file.replacen(",256,64,0,", &format!(",256,{sizes},"), 1);
        let workload = multiplexed(policy, &[]).with("results_pmc_perf_0.csv", file);
        query(workload.path(), "SELECT sum(imputed) FROM counters").concat()
    };
    let sizes = ["64,0", "128,0", "64,512"];
    assert_eq!(sizes.map(|sizes| imputed("kernel", sizes)), ["2"; 3]);
    assert_eq!(sizes.map(|sizes| imputed("kernel_launch_params", sizes)), ["2", "0", "0"]);
}

#[test]
fn values_never_cross_kernels() {
    let workload = multiplexed("kernel", &[("A", 64, 9, "C1=1"), ("B", 64, 9, "C2=2")]);
    assert_eq!(query(workload.path(), COUNTERS), ["0|C1|1.0|0", "1|C2|2.0|0"]);
}

#[test]
fn an_unfinished_round_borrows_from_the_one_before() {
    let counters = ["A=100", "B=110", "C=120", "A=200", "B=210", "C=220", "A=300", "B=310"];
    let workload = multiplexed("kernel", &counters.map(|counter| ("K", 64, 9, counter)));
    let sql =
        "SELECT group_concat(CAST(value AS INT) ORDER BY name) FROM counters GROUP BY dispatch_id";
    let expected =
        [["100,110,120"; 3].as_slice(), &["200,210,220"; 3], &["300,310,220"; 2]].concat();
    assert_eq!(query(workload.path(), sql), expected);
    let row = &workload.evaluate(&["SUM(C)"]).succeeds().csv()[0];
    assert_eq!((&*row["value"], &*row["note"]), ("1460.0", "imputed"));
}

#[test]
fn a_kernel_with_too_few_launches_is_left_out_and_named() {
    let launches = [("often", 64, 9, "C1=1"), ("rare", 64, 9, "C1=700"), ("often", 64, 9, "C2=2")];
    let workload = multiplexed("kernel", &launches)
        .with("perfmon/pmc_perf_0.yaml", "")
        .with("perfmon/pmc_perf_0.txt", "")
        .with("perfmon/pmc_perf_1.yaml", "");
    let outcome =
        workload.evaluate(&["SUM(C1) / SUM($denom)"]).succeeds().says("passes: rare (1 dispatch)");
    assert_eq!(outcome.csv()[0]["value"], "1.0");
    let alone = workload.cells(&["-k", "rare", "-b", "counters"]);
    assert!(alone.note("C1", "Avg").contains("fewer launches than there are passes"));
    assert_eq!(
        query(workload.path(), "SELECT name, value FROM counters WHERE kernel = 'rare'"),
        ["C1|700.0"]
    );
}
