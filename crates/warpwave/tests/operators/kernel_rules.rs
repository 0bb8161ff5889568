//! The findings that a trace gives on its kernels themselves, where real programs cannot show them.

use serde_json::Value;

use crate::support::Run;
use crate::trace::Trace;

/// Of 20 times `calls`, each an operator, its kernel and that one's microseconds.
fn finding(mut trace: Trace, calls: &[(&str, &str, u64)], rule: &str) -> Option<Value> {
    for &(operator, kernel, duration_us) in calls.iter().cycle().take(20 * calls.len()) {
        let operators = Some(operator).filter(|operator| !operator.is_empty());
        trace.call(operators.as_slice(), &[(kernel, duration_us)]);
    }
    let report = trace.verb("report", &["--format", "json"]).run().succeeds().json();
    report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == rule).cloned()
}

fn advice(finding: Option<Value>) -> String {
    finding.unwrap()["next_step"].to_string()
}

#[test]
fn idle_tensor_cores_get_the_remedy_that_the_gpu_has() {
    let of =
        |trace, operator, kernel| finding(trace, &[(operator, kernel, 3000)], "tensor-cores-idle");
    assert!(advice(of(Trace::on_h100(), "", "ampere_sgemm_128x64_tn")).contains("Allow TF32"));
    let half = of(Trace::on_h100(), "", "implicit_convolve_sgemm<__nv_bfloat16>");
    assert!(advice(half).contains("16 bits already"));
    let volta = Trace::on("Tesla V100-SXM2-32GB", 80, 34);
    assert!(advice(of(volta, "", "volta_sgemm_128x64_tn")).contains("FP16"));
    assert_eq!(of(Trace::on("Tesla P100-PCIE-16GB", 56, 17), "", "maxwell_sgemm_128x64_tn"), None);
    // It reads 9 GB at 3 TB/s, on any unit.
    assert_eq!(of(Trace::on_h100(), "aten::mm float 8x47000 47000x48000", "ampere_sgemm"), None);
    assert_eq!(of(Trace::on_h100(), "", "ampere_dgemm_64x64_nn"), None);
}

#[test]
fn an_odd_size_is_blamed_only_where_it_is_slow() {
    let mi300x = || Trace::on("AMD Instinct MI300X", 304, 206);
    let of = |trace, call| finding(trace, &[call], "misaligned-shape");
    let (odd, tensile) = ("aten::mm c10::BFloat16 8192x1024 1024x50257", "Cijk_Ailk_MI16x16x1");
    assert!(
        advice(of(mi300x(), (odd, tensile, 6000)))
            .contains("50257 to a multiple of 8, or better of 64: 50304")
    );
    assert_eq!(of(mi300x(), (odd, tensile, 1300)), None);
    assert_eq!(of(mi300x(), ("aten::mm c10::BFloat16 8191x1024 1024x50304", tensile, 6000)), None);
    let cutlass = |end| format!("cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_tn_align{end}");
    let (narrow, wide) = (cutlass(1), cutlass(8));
    assert!(advice(of(Trace::on_h100(), ("", &narrow, 6000))).contains("--operators"));
    assert_eq!(of(Trace::on_h100(), ("", &wide, 6000)), None);
}

#[test]
fn a_chain_saves_all_but_its_longest_kernel() {
    let [add, mul, tanh] = ["add", "mul", "tanh"].map(|it| format!("elementwise_kernel<{it}>"));
    let chain = [("", "gemm", 5000), ("", &*add, 1000), ("", &*mul, 2000), ("", &*tanh, 1000)];
    let found = finding(Trace::on_h100(), &chain, "unfused").unwrap();
    assert!((found["saving_pct"].as_f64().unwrap() - 200.0 / 9.0).abs() < 1.0, "{found}");
    assert_eq!(finding(Trace::on_h100(), &chain[..3], "unfused"), None);
}
