//! The expression language, in panel files and in derived counters.

use crate::fixture::{Workload, amd_data, cells, is_close};
use crate::support::{Run, warpwave};

fn three_dispatches() -> Workload {
    let counters = ["SQ_A=1 SQ_B=0", "SQ_A=2 SQ_B=4", "SQ_A=9 SQ_B=3"];
    Workload::of_passes(&[&counters.map(|counters| ("K", 64, 10, counters))])
}

#[test]
fn functions_and_operators_mean_what_they_do_upstream() {
    let cases = [
        ("AVG(SQ_A)", Some(4.0)),
        ("MEDIAN(SQ_A)", Some(2.0)),
        ("QUANTILE(SQ_A, 0.75)", Some(5.5)),
        ("STD(SQ_A) ** 2", Some(19.0)),
        ("MIN(SQ_A / SQ_B)", Some(0.5)),
        ("MAX(SQ_A / SQ_B)", None),
        ("1 / SUM(SQ_A / SQ_B)", Some(0.0)),
        ("SUM(MAX(SQ_A, SQ_B))", Some(14.0)),
        ("AVG(SQ_A / SQ_B if SQ_B != 0 else None)", Some(1.75)),
        ("ROUND(2.5, 0) + ROUND(3.5, 0)", Some(6.0)),
        ("MOD(-7, 3) + 7 // 2 + TO_INT(2.9)", Some(7.0)),
        ("2 + 3 * 4 - -2 ** 2", Some(18.0)),
        ("$cu_per_gpu * SUM(Grid_Size) / SUM($denom)", Some(304.0 * 64.0)),
        ("SUM(SQ_ABSENT)", None),
        ("$absent", None),
        ("1 + None", None),
    ];
    for (found, (formula, expected)) in
        three_dispatches().values(&cases.map(|case| case.0)).into_iter().zip(cases)
    {
        assert!(
            found == expected || found.zip(expected).is_some_and(|(a, b)| is_close(a, b)),
            "{formula}: {found:?}"
        );
    }
}

#[test]
fn a_clamped_difference_is_noted_from_one_percent_on() {
    let counters = "SQ_ZERO=0 SQ_MANY=10000 SQ_SOME=5000 SQ_FEW=100 SQ_ALL=1000000";
    let formulas = [("MANY", "ALL"), ("SOME", "ALL"), ("FEW", "ZERO")]
        .map(|(less, reference)| format!("SUM(NOISE_CLAMP(SQ_ZERO - SQ_{less}, SQ_{reference}))"));
    let workload = Workload::of_passes(&[&[("K", 64, 10, counters)]]);
    let rows = workload.evaluate(&formulas.each_ref().map(String::as_str)).succeeds().csv();
    assert!(rows.iter().all(|row| row["value"] == "0.0"));
    assert_eq!(
        rows.iter().map(|row| row["note"].contains("clamped")).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[test]
fn a_bad_formula_is_refused_with_its_file_and_metric() {
    let deep = format!("{}1{}", "(".repeat(5000), ")".repeat(5000));
    for formula in ["SUM(SQ_A", "__import__(os)", "1 +* 2", &deep] {
        three_dispatches().evaluate(&[formula]).exits_with(1).says("5000_own.yaml").says("\"m0\"");
    }
}

#[test]
fn upstreams_own_panel_files_give_upstreams_results() {
    let Some(data) = amd_data("") else { return };
    let mut command = warpwave();
    command
        .arg("metrics")
        .arg(data.join("workloads/vcopy/MI200"))
        .arg("--config-dir")
        .arg(data.join("panel-sample"));
    let ours = cells(command.args(["--format", "csv"]).run().succeeds().csv());
    let golden = crate::fixture::read_csv(&data.join("golden/vcopy/MI200/default.csv"));
    let numbers = golden.iter().filter_map(|row| Some((row, row["value"].parse::<f64>().ok()?)));
    let compared = numbers.inspect(|(row, expected)| {
        let found = ours.0.get(&(row["metric_id"].clone(), row["column"].clone()));
        let value = found.and_then(|found| found["value"].parse().ok());
        assert!(value.is_some_and(|value| is_close(value, *expected)), "{row:?}: {found:?}");
    });
    assert_eq!(compared.count(), 2110);
}

fn derived(entries: &[&str]) -> String {
    let entries: String = entries.iter().map(|entry| format!("  - {{{entry}}}\n")).collect();
    format!("rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n{entries}")
}

#[test]
fn a_derived_counter_that_is_defined_again_is_replaced() {
    let file = derived(&[
        "name: OWN, description: First., properties: [], definitions: [{architectures: [gfx942], expression: SQ_A}]",
        "name: OWN, description: Second., properties: [], definitions: [{architectures: [gfx942], expression: SQ_A * CU_NUM}]",
        "name: ELSEWHERE, definitions: [{architectures: [gfx90a], expression: SQ_A}]",
    ]);
    let workload = three_dispatches().with("own.yaml", file);
    let all = workload.cells(&["-E", "own.yaml", "-b", "derived"]);
    assert_eq!((all.0.len(), all.value("OWN", "Avg")), (3, Some(4.0 * 304.0)));
    workload.run("list", &["-E", "own.yaml", "-b", "derived"]).succeeds().prints("Second.");
}

#[test]
fn architectures_and_properties_must_be_lists() {
    let entries = [
        ("architectures", "name: OWN, definitions: [{architectures: gfx942, expression: SQ_A}]"),
        (
            "properties",
            "name: OWN, properties: none, definitions: [{architectures: [gfx942], expression: SQ_A}]",
        ),
    ];
    for (key, entry) in entries {
        let workload = three_dispatches().with("own.yaml", derived(&[entry]));
        workload
            .run("metrics", &["-E", "own.yaml"])
            .exits_with(1)
            .says("own.yaml")
            .says(&format!("`{key}` must be a list"));
    }
}

#[test]
fn yaml_that_is_too_large_or_not_utf8_is_refused() {
    let places = [
        ("own.yaml", &["-E", "own.yaml"][..]),
        ("panels/5000_own.yaml", &["--config-dir", "panels"]),
        ("profiling_config.yaml", &[]),
    ];
    let contents = [(vec![b'#'; 5 << 20], "limit of 4 MiB"), (b"\xff\xfea\0".into(), "as UTF-8")];
    for (name, options) in places {
        for (content, cause) in &contents {
            let workload = three_dispatches().with(name, content);
            workload.run("metrics", options).exits_with(1).says(name).says(cause);
        }
    }
}

#[test]
fn instances_can_be_reduced_selected_and_accumulated() {
    let mut file =
        "Dispatch_ID,Kernel_Name,Counter_Name,Counter_Value\n0,K,SQ_LEVEL_WAVES_ACCUM,77\n"
            .to_owned();
    for (die, bank, value) in [(0, 0, 1), (0, 1, 2), (1, 0, 10), (1, 1, 20)] {
        file +=
            &format!("0,K,\"TCC_HIT[DIMENSION_XCC={die},DIMENSION_INSTANCE={bank}]\",{value}\n");
    }
    let cases = [
        ("reduce(TCC_HIT, sum)", 33.0),
        ("reduce(TCC_HIT, avr)", 8.25),
        ("reduce(reduce(TCC_HIT, sum, [DIMENSION_INSTANCE]), max)", 30.0),
        ("reduce(select(TCC_HIT, [DIMENSION_INSTANCE=[1]]), min)", 2.0),
        ("accumulate(SQ_LEVEL_WAVES, HIGH_RES)", 77.0),
        ("SUM(TCC_HIT[2])", 10.0),
    ];
    let found = Workload::new().with("pmc_perf.csv", file).values(&cases.map(|case| case.0));
    assert_eq!(found, cases.map(|case| Some(case.1)));
}

#[test]
fn a_choice_that_shows_nothing_gives_the_cause() {
    let entry = "name: ELSEWHERE, definitions: [{architectures: [gfx90a], expression: SQ_A}]";
    let workload = three_dispatches().with("own.yaml", derived(&[entry]));
    let run = |options: &str| workload.run("metrics", &Vec::from_iter(options.split(' ')));
    run("-E own.yaml --format csv").succeeds().says("-E defines no counter for gfx942");
    run("--start 5s").exits_with(1).says("within --start and --end");
    for (options, cause) in [
        ("-E own.yaml -b 99", "-E defines no counter for gfx942"),
        ("--set gpu_arch=gfx999 -b 2", "no metrics for the architecture"),
        ("-b 21", "has no metrics"),
        ("--explain 0", "has no metrics"),
        ("--explain 7.2.0 -t us", "cannot be used with"),
    ] {
        run(options).exits_with(2).says(cause);
    }
}
