use capture::Attribution;

use crate::fixture::{Fixture, Saved, cells};
use crate::support::{Run, repository, warpwave};
use crate::trace::Trace;

fn model() -> Saved {
    let mut fixture = Fixture::default();
    fixture.launch("Net/linear/addmm", "/src/main.py:60", "gemm", &[10_000, 30_000]);
    fixture.launch("Net/linear/addmm", "/src/main.py:60", "gemm", &[20_000]);
    fixture.launch("Net/linear", "/src/main.py:60", "bias", &[5_000]);
    fixture.launch("Net/relu", "/src/main.py:60", "clamp", &[15_000]);
    fixture.launch("sum", "", "reduce", &[20_000]);
    fixture.kernel("stray", 25_000, None);
    fixture.save()
}

#[test]
fn the_summary_rolls_up_and_sorts_longest_first() {
    let columns = ["Operator", "Location", "Calls", "Dispatches", "Total_GPU", "Pct_Total_GPU"];
    assert_eq!(
        cells(&mut model().verb("operators", &[]), &columns),
        [
            "Net|main.py:60|4|5|0.08|80.0",
            "Net/linear|main.py:60|3|4|0.065|65.0",
            "Net/linear/addmm|main.py:60|2|3|0.06|60.0",
            "sum|unknown:0|1|1|0.02|20.0",
            "Net/relu|main.py:60|1|1|0.015|15.0",
            "(unattributed)|unknown:0||1|0.025|",
        ]
    );
}

#[test]
fn the_summary_has_the_promised_columns() {
    let outcome = model().verb("operators", &["--format", "csv"]).run().succeeds();
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert_eq!(
        lines[0],
        "Operator,Location,Calls,Dispatches,Dispatches_Per_Call,Total_GPU,Pct_Total_GPU,\
         Mean_Per_Call,Mean_Per_Dispatch,Min_Dispatch,Max_Dispatch"
    );
    assert_eq!(lines[3], "Net/linear/addmm,main.py:60,2,3,1.5,0.06,60.0,0.03,0.02,0.01,0.03");
    outcome.says("1 dispatch, 20.0% of all GPU time");
}

#[test]
fn the_terminal_shows_units_and_what_is_unknown() {
    let outcome = model().verb("operators", &[]).run().succeeds();
    outcome.prints("5.00 us").prints("0.01 ms").prints("N/A").prints("* gemm");
}

#[test]
fn self_times_sum_to_all_kernel_time() {
    let rows = cells(
        &mut model().verb("operators", &["--view", "tree"]),
        &["operator", "total_ns", "self_ns"],
    );
    let expected = [
        "Net|80000|0",
        "Net/linear|65000|5000",
        "Net/linear/addmm|60000|60000",
        "Net/relu|15000|15000",
        "sum|20000|20000",
        "(unattributed)|25000|25000",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn folded_stacks_end_in_kernels() {
    let outcome = model().verb("operators", &["--view", "folded"]).run().succeeds();
    let expected = [
        "main.py:60;Net;linear;addmm;gemm 60000",
        "main.py:60;Net;linear;bias 5000",
        "main.py:60;Net;relu;clamp 15000",
        "unknown:0;(unattributed);stray 25000",
        "unknown:0;sum;reduce 20000",
    ];
    assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn each_source_location_has_its_own_root() {
    let mut fixture = Fixture::default();
    fixture.launch("mm", "a.py:1", "gemm", &[1000]);
    fixture.launch("mm", "a.py:2", "gemm", &[3000]);
    let rows = cells(&mut fixture.save().verb("operators", &[]), &["Location", "Pct_Total_GPU"]);
    assert_eq!(rows, ["a.py:2|75.0", "a.py:1|25.0"]);
}

#[test]
fn a_kernel_listed_twice_counts_once() {
    let mut fixture = Fixture::default();
    fixture.launch("mm", "a.py:1", "gemm", &[1000]);
    fixture.process.tables.kernels.extend_from_within(..);
    assert_eq!(cells(&mut fixture.save().verb("operators", &[]), &["Dispatches"]), ["1"]);
}

#[test]
fn a_replayed_node_keeps_the_operator_that_captured_it() {
    let mut fixture = Fixture::default();
    let (captured, replay) =
        (fixture.operator("mm", "a.py:1"), fixture.operator("replay", "a.py:9"));
    let captured = Attribution { graph_node_id: Some(7), ..fixture.call(captured) };
    fixture.process.tables.attributions.push(captured);
    for _ in 0..3 {
        let correlation_id = Some(fixture.kernel("gemm", 1000, Some(7)).into());
        let replay = Attribution { correlation_id, ..fixture.call(replay) };
        fixture.process.tables.attributions.push(replay);
    }
    let rows =
        cells(&mut fixture.save().verb("operators", &[]), &["Operator", "Calls", "Dispatches"]);
    assert_eq!(rows, ["mm|3|3"]);
}

#[test]
fn an_input_without_operators_says_how_to_get_them() {
    let mut fixture = Fixture::default();
    fixture.kernel("gemm", 1000, None);
    fixture.save().verb("operators", &[]).run().exits_with(1).says("record --operators");
}

#[test]
fn the_terminal_folds_layers_and_wrappers_and_scripts_get_each() {
    let mut trace = Trace::on_h100();
    for layer in ["module Block_0", "module Block_1", "module Block_12"] {
        trace.call(&[layer, "aten::linear", "aten::addmm"], &[("gemm", 1000)]);
    }
    let shown = trace.verb("operators", &["--view", "tree"]).run().succeeds().stdout;
    let lines: Vec<_> = shown.lines().skip(2).take(3).map(|line| line[21..].to_owned()).collect();
    assert_eq!(lines, ["3   Block_*", "3    aten::linear", "3     * gemm"]);
    trace
        .verb("operators", &["--unfold"])
        .run()
        .succeeds()
        .prints("Block_1/aten::linear/aten::addmm");
    assert_eq!(cells(&mut trace.verb("operators", &[]), &["Operator"]).len(), 9);
}

fn on_planted(case: &str, verb: &str, arguments: &[&str]) -> std::process::Command {
    let mut command = warpwave();
    command.arg(verb).arg(repository().join("tests/gpu/planted/captures").join(case));
    command.args(arguments).env("COLUMNS", "80");
    command
}

#[test]
fn views_of_a_real_model_fit_80_columns() {
    let views = ["tree", "summary", "kernels", "flops", "transfers"];
    for view in views {
        let shown =
            on_planted("llama-item-planted", "operators", &["--view", view]).run().succeeds();
        let too_wide: Vec<_> = shown.stdout.lines().filter(|line| line.len() > 80).collect();
        assert!(too_wide.is_empty() && shown.stdout.lines().count() > 5, "{view}: {too_wide:#?}");
    }
}

#[test]
fn copies_and_waits_stand_under_their_operator() {
    let mut transfers = on_planted("llama-item-planted", "operators", &["--view", "transfers"]);
    let rows = cells(&mut transfers, &["operator", "line", "kind", "count"]);
    // 16 steps of two batches, each of which reads its loss.
    for kind in ["wait", "copy device to host"] {
        let expected = format!("aten::item/aten::_local_scalar_dense|64|{kind}|32");
        assert!(rows.contains(&expected), "{rows:#?}");
    }
    on_planted("llama-item-planted", "operators", &[]).run().succeeds().prints("~ wait");
}

#[test]
fn a_deep_tree_prints_no_more_than_its_lines() {
    let mut fixture = Fixture::default();
    let operator_id = fixture.operator(&["level"; 20_000].join("/"), "a.py:1");
    let correlation_id = Some(fixture.kernel("gemm", 1000, None).into());
    let attribution = Attribution { operator_id, correlation_id, ..Attribution::default() };
    fixture.process.tables.attributions.push(attribution);
    let shown = fixture.save().verb("operators", &[]).run().succeeds().stdout;
    assert!(shown.lines().all(|line| line.len() <= 200) && shown.contains("* gemm"));
}

#[test]
fn a_graph_keeps_its_calls_however_many_others_come_between() {
    let mut fixture = Fixture::default();
    let (captured, other) =
        (fixture.operator("Net/mm", "a.py:1"), fixture.operator("view", "a.py:2"));
    let captured = Attribution { graph_node_id: Some(7), ..fixture.call(captured) };
    fixture.process.tables.attributions.push(captured);
    for time_ns in 1..=280_000 {
        fixture.call(other);
        let call = fixture.process.tables.operator_calls.last_mut().unwrap();
        (call.start_ns, call.end_ns) = (time_ns, time_ns);
    }
    fixture.kernel("stray", 300_000, None);
    for _ in 0..2 {
        fixture.kernel("gemm", 1000, Some(7));
    }
    let rows = cells(&mut fixture.save().verb("operators", &[]), &["Operator", "Calls"]);
    assert_eq!(rows, ["Net|2", "Net/mm|2", "(unattributed)|"]);
}
