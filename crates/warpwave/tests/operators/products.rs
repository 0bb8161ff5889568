//! Useful and executed FLOPs of matrix products.

use capture::{Attribution, CounterValue, Device};

use crate::fixture::{Fixture, cells};
use crate::support::Run;

const COLUMNS: [&str; 5] = ["operator", "calls", "useful_flops", "executed_flops", "useful_pct"];

fn on_mi300x() -> Fixture {
    let mut fixture = Fixture::default();
    let architecture = fixture.process.strings.intern("gfx942");
    let device = Device { architecture, wave_size: Some(64), ..Device::default() };
    fixture.process.tables.devices.push(device);
    fixture
}

/// One call. Each kernel comes with its BF16 matrix FLOPs, if it was measured.
fn call(fixture: &mut Fixture, name: &str, shapes: &str, kernels: &[(&str, Option<u64>)]) {
    let operator_id = fixture.operator(name, "a.py:1");
    let shapes = fixture.process.strings.intern(shapes);
    fixture.process.tables.operators[operator_id.index()].shapes = shapes;
    let call = fixture.call(operator_id);
    for &(kernel, flops) in kernels {
        let dispatch_id = fixture.kernel(kernel, 1000, None);
        let correlation_id = Some(dispatch_id.into());
        fixture.process.tables.attributions.push(Attribution { correlation_id, ..call });
        let Some(flops) = flops else { continue };
        let vector = ["ADD", "MUL", "TRANS", "FMA"]
            .map(|kind| ["F16", "F32", "F64"].map(|size| format!("{kind}_{size}")));
        let matrix = ["F8", "F16", "BF16", "F32", "F64"].map(|size| format!("MFMA_MOPS_{size}"));
        for kind in vector.iter().flatten().chain(&matrix) {
            let name = fixture.process.strings.intern(&format!("SQ_INSTS_VALU_{kind}"));
            let value = if kind == "MFMA_MOPS_BF16" { flops as f64 / 512.0 } else { 0.0 };
            let counter = CounterValue { dispatch_id, name, value, ..CounterValue::default() };
            fixture.process.tables.counters.push(counter);
        }
    }
}

#[test]
fn padding_is_executed_but_not_useful_and_both_formulas_are_printed() {
    let mut fixture = on_mi300x();
    call(&mut fixture, "aten::mm", "[[8, 8], [8, 8]]", &[("gemm", Some(8192))]);
    // The large product takes two kernels, and its second call runs without counters.
    for half in [Some(1 << 36), None] {
        let shapes = "[[4096], [4096, 4096], [4096, 4096], [], []]";
        call(&mut fixture, "aten::addmm", shapes, &[("gemm", half), ("gemm_tail", half)]);
    }
    call(&mut fixture, "aten::mul", "[[8, 8], [8, 8]]", &[("mul", Some(0))]);
    let saved = fixture.save();
    assert_eq!(
        cells(&mut saved.verb("roofline", &["--view", "products"]), &COLUMNS),
        ["aten::addmm|2|137438953472.0|137438953472.0|100.0", "aten::mm|1|1024.0|8192.0|12.5"]
    );
    let shown = saved.verb("roofline", &["--view", "products"]).run().succeeds();
    shown.prints("Useful = 2 * M * N * K").prints("Executed = valu_flops + mfma_flops");
}

#[test]
fn a_call_with_an_unmeasured_kernel_has_only_useful_flops() {
    let mut fixture = on_mi300x();
    let kernels = [("gemm", Some(512)), ("rest", None)];
    call(&mut fixture, "aten::bmm", "[[3, 2, 5], [3, 5, 7]]", &kernels);
    let saved = fixture.save();
    let products = || saved.verb("roofline", &["--view", "products"]);
    assert_eq!(cells(&mut products(), &COLUMNS), ["aten::bmm|1|420.0||"]);
    assert!(cells(&mut products(), &["note"])[0].starts_with("unavailable: "));
}

#[test]
fn without_shapes_the_way_to_get_them_is_named() {
    let mut fixture = on_mi300x();
    for shapes in ["", "[[8, 4], [5, 8]]", "[[8], [8]]"] {
        call(&mut fixture, "aten::mm", shapes, &[("gemm", Some(512))]);
    }
    let saved = fixture.save();
    let outcome = saved.verb("roofline", &["--view", "products"]).run();
    outcome.exits_with(1).says("--operators --counters");
}
