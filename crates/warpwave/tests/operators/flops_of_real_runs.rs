//! FLOPs of real programs, against `torch.utils.flop_counter`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::{CsvRow, Run, repository, shared_data, warpwave};

fn rows(input: &Path) -> Vec<CsvRow> {
    let view = ["--view", "flops", "--format", "csv"];
    warpwave().arg("operators").arg(input).args(view).run().succeeds().csv()
}

fn sum(rows: &[CsvRow], column: &str, keeps: impl Fn(&CsvRow) -> bool) -> f64 {
    rows.iter().filter(|row| keeps(row)).map(|row| row[column].parse::<f64>().unwrap()).sum()
}

#[test]
fn training_steps_on_a_gpu_have_the_flops_that_pytorch_counts() {
    for case in ["resnet-fp32", "gpt2-vocabulary", "llama-item"] {
        let capture = repository().join(format!("tests/gpu/planted/captures/{case}-planted"));
        let facts = std::fs::read(capture.with_extension("json")).unwrap();
        let facts: serde_json::Value = serde_json::from_slice(&facts).unwrap();
        let steps = facts["step_ns"].as_array().unwrap().len() as f64;
        let mut expected = BTreeMap::<_, f64>::new();
        for (operator, flops) in facts["flops"].as_object().unwrap() {
            let category =
                ["convolution", "attention"].into_iter().find(|it| operator.contains(it));
            *expected.entry(category.unwrap_or("matmul")).or_default() += flops.as_f64().unwrap();
        }
        let rows = rows(&capture);
        for (category, flops) in expected {
            let found = sum(&rows, "unmasked_flops", |row| row["category"] == category) / steps;
            assert!((found / flops - 1.0).abs() < 1e-4, "{case}, {category}: {found}, not {flops}");
        }
    }
}

#[test]
fn captures_without_scalars_give_what_is_certain() {
    let Some(captures) = shared_data("captures") else { return };
    // ResNet-50 has 4.087e9 multiply-adds in convolutions, 0.118e9 in the first, whose input needs
    // no gradient.
    let expected = 32.0 * 64.0 * 2.0 * (3.0 * 4_087_136_256.0 - 118_013_952.0);
    for name in ["resnet-fp32-gpubound", "resnet-all-fixed"] {
        let rows = rows(&captures.join(name));
        assert_eq!(sum(&rows, "flops", |row| row["category"] == "convolution"), expected, "{name}");
    }
    let rows = rows(&captures.join("llama-eager-operators"));
    let row = |shapes| rows.iter().find(|row| row["shapes"].starts_with(shapes)).unwrap();
    let rate = |shapes, column: &str| row(shapes)[column].parse::<f64>().unwrap();
    assert!((rate("[[1024, 2048], [2048, 8192]]", "tflops") / 726.0 - 1.0).abs() < 0.01);
    assert!((rate("[[1, 2048], [2048, 8192]]", "terabytes_per_second") / 3.05 - 1.0).abs() < 0.01);
    let is_prefill = |row: &&CsvRow| row["category"] == "attention" && row["flops"].is_empty();
    assert!(rows.iter().find(is_prefill).unwrap()["note"].contains("causal"));
}

#[test]
fn traces_of_both_vendors_have_the_flops_that_tracelens_counts() {
    let Some(traces) = shared_data("traces/kineto") else { return };
    for (model, matmul, attention) in [
        ("Qwen_Qwen1.5-0.5B-Chat__1016005", 5.515e12, 2.457e11),
        ("gaunernst_bert-small-uncased__1016001", 8.036e9, 1.629e8),
    ] {
        for gpu in ["h100", "mi300"] {
            let rows = rows(&traces.join(format!("{gpu}/{model}.json.gz")));
            for (category, expected) in [("matmul", matmul), ("attention", attention)] {
                let is_counted =
                    |row: &CsvRow| row["category"] == category && !row["flops"].is_empty();
                let found = sum(&rows, "flops", is_counted);
                assert!((found / expected - 1.0).abs() < 0.002, "{gpu}, {model}: {found}");
            }
        }
    }
}

#[test]
fn an_old_traces_convolutions_are_known_from_their_gradients() {
    let Some(traces) = shared_data("more-traces") else { return };
    let rows = rows(&traces.join("resnet50_no_loader_workers.json.gz"));
    let of = |name: &str| sum(&rows, "flops", |row| row["operator"] == name);
    let forward = of("aten::cudnn_convolution");
    assert_eq!(forward % (32.0 * 2.0 * 4_087_136_256.0), 0.0);
    assert_eq!(forward, of("aten::cudnn_convolution_backward_weight"));
}
