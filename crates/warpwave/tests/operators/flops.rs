//! FLOPs and bytes from shapes, against answers worked out on paper.

use capture::Attribution;

use crate::fixture::{Fixture, cells};
use crate::support::Run;
use crate::trace::Trace;

const FLOPS: [&str; 2] = ["--view", "flops"];

/// `flops|bytes|note` of one call.
#[track_caller]
fn work_of(operators: &[&str], kernels: &[&str]) -> String {
    let kernels: Vec<_> = kernels.iter().map(|&kernel| (kernel, 10)).collect();
    let mut trace = Trace::on_h100();
    let mut command = trace.call(operators, &kernels).verb("operators", &FLOPS);
    cells(&mut command, &["flops", "bytes", "note"]).join("\n")
}

#[test]
fn each_kind_of_operator_has_its_formula() {
    for (operator, expected) in [
        ("aten::mm float 3x5 5x7", "210|284|"),
        ("aten::addmm c10::Half 7x 3x5 5x7 1 1", "210|156|"),
        ("aten::baddbmm float 2x3x7 2x3x5 2x5x7 1 1", "420|736|"),
        ("aten::matmul float 4x2x3x5 5x7", "1680|1292|"),
        ("aten::linear float 2x3x5 7x5 7x", "420|456|"),
        ("aten::mv float 3x5 5x", "30|92|"),
        ("aten::mm float 3x5 6x7", "||no formula for this operator"),
        // 2x6x4x4 outputs, each from 2x3x3 inputs of its group.
        ("aten::convolution float 2x4x8x8 6x2x3x3 - [2,2] [1,1] [1,1] False [0,0] 2", "6912|3248|"),
        ("aten::cudnn_convolution float 2x4x8x8 6x2x3x3 [1,1] [2,2] [1,1] 2", "6912|3248|"),
        ("aten::miopen_convolution float 2x4x8x8 6x2x3x3 - [1,1] [2,2] [1,1] 2", "6912|3248|"),
        // 2x6x4x4 inputs, and 2x4x8x8 outputs.
        ("aten::convolution float 2x6x4x4 6x2x3x3 - [2,2] [1,1] [1,1] True [1,1] 2", "6912|3248|"),
        ("aten::cudnn_convolution float 2x4x8x8 6x2x3x3", "||stride and padding were not recorded"),
        ("aten::add float 4x1x8 3x1 1", "96|524|"),
        ("aten::mul_ c10::BFloat16 4x8 8x", "32|144|"),
        ("aten::gt float 4x8 0", "32|160|"),
        ("aten::clamp_min float 4x8 0 4x8", "32|256|"),
        ("aten::copy_ float 4x8 4x8 False", "0|256|"),
        ("aten::sum float 4x8x2 [-1,0] False -", "64|288|"),
        ("aten::_softmax float 4x8 1 False", "160|256|"),
        ("aten::native_layer_norm float 4x8 [8] 8x 8x 1e-05", "160|320|"),
        ("aten::cudnn_batch_norm float 4x8 8x 8x 8x 8x False 0.1 1e-05", "64|384|"),
        ("aten::mm", "||no shapes were recorded"),
    ] {
        assert_eq!(work_of(&[operator], &["kernel"]), expected, "{operator}");
    }
}

#[test]
fn a_convolutions_backward_counts_the_gradients_that_it_computes() {
    let tensors = "aten::convolution_backward float 2x6x4x4 2x4x8x8 6x2x3x3";
    let masked = |mask| format!("{tensors} [6] [2,2] [1,1] [1,1] False [0,0] 2 {mask}");
    assert_eq!(work_of(&[&masked("[True,True,False]")], &["kernel"]), "13824|5728|");
    assert_eq!(work_of(&[&masked("[False,True,True]")], &["kernel"]), "6912|3248|");
    assert_eq!(work_of(&[tensors], &["nchwToNhwcKernel", "wgrad_alg0_engine"]), "6912|3248|");
    assert_eq!(work_of(&[tensors], &["dgrad_engine", "wgrad_alg0_engine"]), "13824|5728|");
    assert!(work_of(&[tensors], &["a", "b", "c"]).starts_with("||which gradients"));
}

#[test]
fn attention_counts_the_pairs_that_its_mask_leaves() {
    // 2 sequences, 8 heads of queries on 2 of keys, 16 wide.
    let sdpa = |causal| {
        format!(
            "aten::_scaled_dot_product_flash_attention float 2x8x32x16 2x2x32x16 2x2x32x16 0. {causal}"
        )
    };
    let flash = |queries, rest| {
        format!(
            "aten::_flash_attention_forward float 2x{queries}x8x16 2x32x2x16 2x32x2x16 - - 32 32 0. {rest}"
        )
    };
    let backward = "aten::_flash_attention_backward float 2x32x8x16 2x32x8x16 2x32x2x16 2x32x2x16 \
                    2x32x8x16 2x8x32 - - 32 32 0. True";
    let dense = 4 * 2 * 8 * 32 * 32 * 16;
    for (operators, flops) in [
        (vec![sdpa("False")], dense),
        (vec![sdpa("True")], dense / 2),
        (vec![sdpa("True"), flash(32, "-")], dense / 2),
        (vec![flash(1, "-")], dense / 32),
        (vec![flash(16, "True")], dense * 3 / 8),
        (vec![flash(32, "True False 0.25 16 0")], dense * 3 / 8),
        (vec![backward.into()], dense * 5 / 4),
    ] {
        let work =
            work_of(&operators.iter().map(String::as_str).collect::<Vec<_>>(), &["flash_fwd"]);
        assert!(work.starts_with(&format!("{flops}|")), "{operators:?}: {work}");
    }
    assert_eq!(work_of(&[&sdpa("-")], &["k"]), "|81920|whether it is causal was not recorded");
    let ragged = "aten::_flash_attention_forward float 64x8x16 64x8x16 64x8x16";
    assert_eq!(work_of(&[ragged], &["k"]), "||the sequences' lengths are in a tensor");
}

#[test]
fn a_call_counts_once_whatever_is_around_it_and_in_it() {
    let mut trace = Trace::on_h100();
    let [linear, matmul, mm] =
        ["aten::linear float 3x5 7x5", "aten::matmul float 3x5 5x7", "aten::mm float 3x5 5x7"];
    for layer in ["module Linear_0", "module Linear_1"] {
        trace.call(&[layer, linear, matmul, mm], &[("gemm", 10), ("splitKreduce_kernel", 5)]);
    }
    trace.call(&[], &[("ncclDevKernel_AllReduce", 7)]);
    let columns = ["operator", "category", "calls", "duration_ns", "flops"];
    assert_eq!(
        cells(&mut trace.verb("operators", &FLOPS), &columns),
        ["aten::mm|matmul|2|30000|420", "(unattributed)|communication||7000|"]
    );
}

#[test]
fn each_replay_of_a_graph_counts() {
    let mut fixture = Fixture::default();
    let mm = fixture.operator("aten::mm", "a.py:1");
    fixture.process.tables.operators[0].shapes = fixture.process.strings.intern("[[3, 5], [5, 7]]");
    let call = fixture.call(mm);
    for node in [7, 8] {
        fixture.process.tables.attributions.push(Attribution { graph_node_id: Some(node), ..call });
    }
    for replay in 0..6 {
        fixture.kernel("gemm", 1000, Some(7 + replay % 2));
        fixture.process.tables.kernels.last_mut().unwrap().correlation_id = 1 + replay / 2;
    }
    assert_eq!(
        cells(&mut fixture.save().verb("operators", &FLOPS), &["calls", "flops"]),
        ["3|630"]
    );
}

#[test]
fn inputs_that_fit_no_schema_lose_no_time() {
    let names = "mm addmm matmul convolution convolution_backward cudnn_convolution_transpose sum \
                 _flash_attention_backward scaled_dot_product_attention native_batch_norm_backward \
                 _softmax_backward_data where cat";
    let huge = format!("{0}x{0}x{0}x{0} ", u64::MAX).repeat(4);
    let scalars = "[0,0] [-9] [0] True [] 0 -1 True [True]";
    let inputs =
        ["-", "x", "x x x x", "0x0x0x0 0x0x0x0 0x0x0x0 0x0x0x0", "3x 2x2x2x2x2x2 1x", &huge];
    let (mut trace, mut all_ns) = (Trace::on_h100(), 0);
    for name in names.split_whitespace() {
        for inputs in inputs.map(str::trim) {
            trace.call(&[&format!("aten::{name} c10::Half {inputs} {scalars}")], &[("k", 100)]);
            all_ns += 100_000;
        }
    }
    let times = cells(&mut trace.verb("operators", &FLOPS), &["duration_ns"]);
    assert_eq!(times.iter().map(|time| time.parse::<u64>().unwrap()).sum::<u64>(), all_ns);
    for verb in ["operators", "roofline", "report"] {
        trace.verb(verb, &[]).run().succeeds();
    }
}

const SQUARE: &str = "aten::mm c10::BFloat16 10000x10000 10000x10000";

#[test]
fn the_roof_is_that_of_the_gpu_and_of_the_unit_that_ran() {
    let single = "aten::mm float 10000x10000 10000x10000";
    for (mut trace, operator, kernel, expected) in [
        (Trace::on_h100(), SQUARE, "nvjet", Some(("BF16 matrix", 989.4))),
        (Trace::on_h100(), single, "sgemm", Some(("FP32 vector", 66.9))),
        (Trace::on_h100(), single, "tensorop_s1688gemm", Some(("TF32 matrix", 494.7))),
        (Trace::on("NVIDIA H100 PCIe", 114, 85), SQUARE, "nvjet", Some(("BF16 matrix", 756.0))),
        (Trace::on("", 304, 206), single, "Cijk_MI16x16x1", Some(("FP32 matrix", 163.4))),
        (Trace::on("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 60, 42), SQUARE, "nvjet", None),
    ] {
        // 2e12 FLOPs in 40 ms.
        let mut command = trace.call(&[operator], &[(kernel, 40_000)]).verb("operators", &FLOPS);
        let row = &command.args(["--format", "csv"]).run().succeeds().csv()[0];
        assert_eq!(row["tflops"], "50.0");
        let peak =
            row["percent_of_roof"].parse().ok().map(|it: f64| (50_000.0 / it).round() / 10.0);
        assert_eq!(peak.map(|peak| (&*row["roof"], peak)), expected);
    }
}

#[test]
fn the_roofline_needs_no_counters_and_says_where_its_roofs_are_from() {
    let mut trace = Trace::on_h100();
    trace.call(&[SQUARE], &[("nvjet", 4000)]);
    trace.call(&["aten::relu float 1000x1000x335"], &[("elementwise_kernel", 1600)]);
    let roofline = |arguments: &[&str]| trace.verb("roofline", arguments);
    let shown = roofline(&[]).run().succeeds().prints("50.5%").prints("50.0%").stdout;
    assert!(shown.replace('\n', " ").contains("989 TFLOP/s (published for H100)"), "{shown}");
    assert_eq!(
        cells(&mut roofline(&["--set", "roof.HBMBw=2000"]), &["gflops", "bandwidth_roof_gbs"]),
        ["500000.0|2000.0", "209.375|2000.0"]
    );
    assert_eq!(cells(&mut roofline(&["--operator", "*relu"]), &["intensity"]), ["0.125"]);
    roofline(&["-k", "nvjet"]).run().exits_with(2).says("--operator");
    let folder = tempfile::tempdir().unwrap();
    let svg = folder.path().join("roofline.svg");
    roofline(&["--svg"]).arg(&svg).run().succeeds();
    assert!(std::fs::read_to_string(svg).unwrap().contains("mm 10000x10000 10000x10000"));
}
