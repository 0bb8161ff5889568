//! Findings that rest on steps, ranges and what the GPU waited for.

use capture::{Marker, MarkerKind, Memory, PROFILER_DOMAIN};
use serde_json::Value;

use crate::program::{MS, Program, US};
use crate::support::report_json;

fn report(program: &Program) -> Value {
    report_json(program.save().path())
}

#[track_caller]
fn first(program: &Program, rule: &str, per_step_ns: u64) -> Value {
    let first = report(program)["findings"][0].clone();
    assert_eq!(
        (first["rule"].as_str(), first["saving_per_step_ns"].as_u64()),
        (Some(rule), Some(per_step_ns)),
        "{first:#}"
    );
    first
}

#[test]
fn a_loader_is_named_with_the_setting_to_change() {
    for (kind, advice) in [("SingleProcess", "num_workers above 0"), ("MultiProcessing", "raise")] {
        let loader = format!("enumerate(DataLoader)#_{kind}DataLoaderIter.__next__");
        let program = Program::repeating(9, |p| {
            p.range(&loader, |p| p.host_work(7 * MS)).launch("a", 2 * MS)
        });
        let finding = first(&program, "data-loading", 5 * MS);
        assert!(finding["next_step"].to_string().contains(advice), "{finding:#}");
    }
}

#[test]
fn a_compiler_after_warm_up_gets_its_tracing_and_tuning_too() {
    let mut program = Program::new();
    for step in 0..21 {
        if step % 10 == 0 {
            program.synchronize().host_work(100 * MS).range("XlaCompile:#module=jit_f#", |p| {
                (0..200).fold(p, |p, _| p.launch("candidate", MS).synchronize())
            });
        }
        program.launch("fusion", 2 * MS).launch("gemm", 3 * MS);
    }
    let held_up_ns = 2 * (100 * MS + 200 * (MS + 10 * US) + 10 * US);
    let finding = first(&program, "recompilation", held_up_ns / 21);
    assert!(finding["evidence"].to_string().contains("compiled 3 times in all"), "{finding:#}");
    let report = report(&program);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["step_kernels"][0]["name"], "gemm");
}

#[test]
fn a_pinned_copy_counts_until_kernels_hide_it() {
    let serial = Program::repeating(8, |p| {
        p.upload(Memory::Pinned, 1 << 26, 3 * MS).by(&["aten::to"], "").launch("a", 4 * MS)
    });
    assert_eq!(first(&serial, "copy-bound", 3 * MS)["source"], "model.py:12");

    let hidden = Program::repeating(8, |p| {
        p.on(2).upload(Memory::Pinned, 1 << 26, 3 * MS).on(1).launch("a", 4 * MS)
    });
    assert_eq!(report(&hidden)["findings"], serde_json::json!([]));
}

#[test]
fn a_wait_gets_the_short_gaps_that_its_lead_would_hide() {
    let mut waiting = Program::new();
    waiting.launch("fill", 9 * MS).synchronize();
    for _ in 0..8 {
        (0..20)
            .fold(&mut waiting, |p, _| p.launch("small", 5 * US).host_work(50 * US))
            .launch("gemm", 9 * MS)
            .synchronize();
    }
    first(&waiting, "sync-stall", 20 * 50 * US + 10 * US);
    assert_eq!(report(&waiting)["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn what_start_up_frees_and_other_threads_allocate_is_no_churn() {
    let mut program = Program::new();
    (0..6).fold(program.launch("fill", MS), |p, _| p.call("cudaFree", MS)).host_work(500 * MS);
    for _ in 0..10 {
        program.launch("a", MS).launch("b", MS).thread = 9;
        program.call("cudaHostAlloc", 4 * MS).thread = 1;
    }
    let findings = report(&program)["findings"].clone();
    assert_eq!((findings[0]["rule"].as_str(), findings.get(1)), (Some("idle-gap"), None));
}

#[test]
fn advice_fits_a_gap_inside_an_operator() {
    let program = Program::repeating(6, |p| {
        p.launch("a", MS)
            .host_work(20 * MS)
            .launch("attention", MS)
            .by(&["aten::_cudnn_attention_forward"], "");
        p.process.tables.operator_calls.last_mut().unwrap().start_ns -= 20 * MS;
        p
    });
    let finding = report(&program)["findings"][0].clone();
    assert!(finding["evidence"].to_string().contains("in `aten::_cudnn_attention_forward`"));
    assert!(finding["next_step"].to_string().contains("each new shape"), "{finding:#}");
}

#[test]
fn the_profilers_own_pause_is_not_the_programs() {
    let mut program = Program::new();
    for step in 0..40 {
        if step == 25 {
            let (start_ns, end_ns) = (program.now, program.host_work(30 * MS).now);
            let [name, domain] =
                ["Buffer Flush", PROFILER_DOMAIN].map(|text| program.process.strings.intern(text));
            let kind = MarkerKind::ProcessRange;
            program.process.tables.markers.push(Marker {
                name,
                domain,
                kind,
                start_ns,
                end_ns,
                ..Default::default()
            });
        }
        program.launch("a", 200 * US);
    }
    let report = report(&program);
    assert_eq!(report["findings"], serde_json::json!([]));
    assert_eq!(
        (&report["step_parts"][0]["part"], &report["critical_path"]["host_ns"]),
        (&"profiler".into(), &0.into())
    );
}

#[test]
fn a_gap_before_queued_work_is_not_put_on_the_host() {
    let mut program = Program::repeating(7, |p| p.launch("a", MS).launch("b", 2 * MS));
    for (position, kernel) in program.process.tables.kernels.iter_mut().enumerate() {
        let delay_ns = (position as u64).div_ceil(2) * 6 * MS;
        (kernel.start_ns, kernel.end_ns) = (kernel.start_ns + delay_ns, kernel.end_ns + delay_ns);
    }
    assert!(first(&program, "idle-gap", 6 * MS)["evidence"].to_string().contains("already queued"));
}

#[test]
fn the_parts_of_a_step_add_up_and_count_only_exposed_communication() {
    let program = Program::repeating(10, |p| {
        p.on(1)
            .upload(Memory::Pinned, 1 << 20, MS)
            .on(2)
            .wait_for(1)
            .launch("ncclDevKernel_AllReduce_Sum", 7 * MS);
        p.on(1)
            .launch("gemm", 4 * MS)
            .wait_for(2)
            .launch(crate::steps::ADAM, 2 * MS)
            .synchronize()
            .host_work(490 * US)
    });
    let report = report(&program);
    let parts = report["step_parts"].as_array().unwrap().iter();
    let parts: Vec<_> = parts
        .map(|part| (part["part"].as_str().unwrap(), part["step_ns"].as_f64().unwrap() / 1e6))
        .collect();
    assert_eq!(
        parts,
        [
            ("matmul", 4.0),
            ("communication", 3.0),
            ("optimizer", 2.0),
            ("copies", 1.0),
            ("host", 0.5)
        ]
    );
    assert_eq!(report["steps"]["mean_ns"], 10.5e6);
    assert_eq!([&report["gpu_busy_ns"], &report["gpu_active_ns"]], [90 * MS, 100 * MS]);
}

#[test]
fn a_host_that_polls_leaves_the_kernels_on_the_path() {
    let program = Program::repeating(8, |p| p.launch("gemm", 7 * MS).host_work(7 * MS + 3 * US));
    assert_eq!(report(&program)["critical_path"]["kernels_ns"], 56 * MS);
}

#[test]
fn a_range_gets_the_backward_pass_that_it_waits_for() {
    let program = Program::repeating(4, |p| {
        p.launch("forward", MS).range("backward", |p| {
            p.thread = 2;
            p.launch("gradient", 3 * MS)
                .by(&["autograd::engine::evaluate_function: MmBackward0"], "")
                .thread = 1;
            p
        })
    });
    assert_eq!(report(&program)["ranges"][0]["kernels_ns"], 12 * MS);
}
