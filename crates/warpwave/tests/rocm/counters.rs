use std::fs;

use crate::machine::*;
use crate::support::{Run, read_csv};

const WAVES: &str = "select value from counters where name = 'SQ_WAVES' order by pid, dispatch_id";

fn count(machine: &Machine, flags: &[&str], script: &str) {
    machine.record(&[&["--no-roof"], flags].concat(), script);
}

/// `Counter_Name=Counter_Value` for each row.
fn values(machine: &Machine, file: &str) -> Vec<String> {
    let rows = read_csv(&machine.path(file)).into_iter();
    rows.map(|row| {
        format!("{}={}", row["Counter_Name"], row["Counter_Value"].parse::<f64>().unwrap())
    })
    .collect()
}

#[test]
fn sixty_four_work_items_are_one_wave_on_cdna_and_two_on_rdna_in_every_release() {
    for version in RELEASES {
        let machine = Machine::new(version);
        count(&machine, &["--counters", "SQ_WAVES"], "launch 1 a 64; device 1; launch 1 b 6400");
        assert_eq!(machine.query(WAVES), ["1.0", "100.0"], "{version}");
    }
    let machine = Machine::with_gpu(LATEST, "gfx1151");
    let words = ["rocprofv3", "--pmc", "SQ_WAVES", "-o", "out", "-f", "csv", "json"];
    machine.profile(&words, "launch 1 a 64").run().succeeds();
    assert_eq!(values(&machine, "out_counter_collection.csv"), ["SQ_WAVES=2"]);
    let json: serde_json::Value =
        serde_json::from_slice(&fs::read(machine.path("out_results.json")).unwrap()).unwrap();
    let gpu = &json["rocprofiler-sdk-tool"][0]["agents"][1];
    assert_eq!((&gpu["type"], &gpu["wave_front_size"]), (&2.into(), &32.into()));
}

#[test]
fn sums_channels_levels_and_counters_that_the_sdk_has_no_name_for() {
    for version in [ROCM_6_4, ROCM_7_0, ROCM_7_2, LATEST] {
        let machine = Machine::new(version);
        let names = "TCC_MISS_sum,TCC_HIT[*],SQ_LEVEL_WAVES_ACCUM,SQ_VMEM_TA_CMD_FIFO_FULL";
        count(&machine, &["--counters", names], "launch 1; device 1; launch 1");
        // An instance counts 10 more than its position, and there are 128 of TCC and 32 of SQ.
        let totals = "select name, count(*), sum(value) from counters where dispatch_id = 2 and name not in ('SQ_WAVES', 'GRBM_GUI_ACTIVE') group by 1";
        let expected = [
            "SQ_LEVEL_WAVES_ACCUM|1|816.0",
            "SQ_VMEM_TA_CMD_FIFO_FULL|1|816.0",
            "TCC_HIT|128|9408.0",
            "TCC_MISS_sum|1|9408.0",
        ];
        assert_eq!(machine.query(totals), expected);
        let channel = "select distinct value from counters where instance = 'DIMENSION_XCC=2,DIMENSION_INSTANCE=3'";
        assert_eq!(machine.query(channel), ["45.0"]);
    }
}

#[test]
fn gpus_that_start_together_both_get_an_accumulated_level() {
    let machine = Machine::new(ROCM_7_0);
    let flags = ["--counters", "SQ_LEVEL_WAVES_ACCUM"];
    count(&machine, &flags, "threads 2; next-device; launch 1; end");
    let values = "select value from counters where name = 'SQ_LEVEL_WAVES_ACCUM' and not imputed";
    assert_eq!(machine.query(values), ["816.0", "816.0"]);
}

#[test]
fn every_level_of_the_catalog_is_collected_even_where_the_sdk_lacks_its_event() {
    let machine = Machine::new(LATEST);
    count(&machine, &["--counters"], "launch 8");
    let levels = machine.query("select distinct name from counters where name like '%ACCUM'");
    assert_eq!(levels.len(), 7, "{levels:?}");
}

#[test]
fn what_the_gpu_lacks_is_named_in_words() {
    let outcome = Machine::new(ROCM_6_2).record(&["--no-roof", "--counters"], "launch 1");
    let line = outcome.stderr.lines().find(|line| line.contains("lacks")).unwrap();
    assert!(line.contains(" SQ_LEVEL_WAVES_ACCUM, ") && !line.contains(['{', '"']), "{line}");
}

#[test]
fn a_window_closes_while_the_gpu_waits_for_the_program() {
    let machine = Machine::new(ROCM_10_2);
    let script = "repeat 2; hold-gpu; range solve; launch 1 in 128; end; end; launch 1; end";
    count(&machine, &["--range", "solve", "--counters", "SQ_WAVES"], script);
    assert_eq!(machine.query(WAVES), ["2.0", "2.0"]);
}

#[test]
fn a_variant_of_an_architecture_has_its_metrics() {
    let machine = Machine::with_gpu(LATEST, "gfx950-strict");
    count(&machine, &["--counters", "SQ_WAVES"], "launch 1");
    assert_eq!(machine.query("select value from properties where key = 'gpu_series'"), ["MI350"]);
    machine.warpwave(&["metrics", "capture", "-b", "7.1"]).run().succeeds().prints("Wavefronts");
}

#[test]
fn passes_rotate_over_launches_or_the_program_runs_for_each() {
    // This block counts two things at once.
    let names = ["--counters", "GRBM_COUNT,GRBM_GUI_ACTIVE,GRBM_SPI_BUSY"];
    let measured = "select count(distinct name), count(distinct pid) from counters where name like 'GRBM%' and not imputed";
    let machine = Machine::new(ROCM_6_4);
    count(&machine, &names, "launch 6; print ran");
    assert_eq!(machine.query(measured), ["3|1"]);
    assert_eq!(machine.query("select distinct count(*) from counters where name like 'GRBM%' and dispatch_id > 2 group by dispatch_id"), ["3"]);

    let outcome = machine
        .record(&[&["--no-roof", "--replay", "app"], &names[..]].concat(), "launch 1; print ran");
    assert_eq!((&*outcome.stdout, machine.query(measured)), ("ran\nran\n", vec!["3|2".into()]));
}

#[test]
fn a_pass_that_fails_stops_the_profile_with_its_status() {
    let machine = Machine::new(LATEST);
    let flags =
        ["--no-roof", "--replay", "app", "--counters", "GRBM_COUNT,GRBM_GUI_ACTIVE,GRBM_SPI_BUSY"];
    let outcome = machine
        .recording(&flags, "launch 1; fork; end; wait; print ran; exit 7")
        .run()
        .exits_with(7)
        .says("pass 1 of 2");
    assert_eq!(
        (&*outcome.stdout, machine.query("select count(*) from processes")),
        ("ran\n", vec!["1".into()])
    );
}

#[test]
fn filters_choose_launches_and_a_collective_is_timed_but_not_counted() {
    let machine = Machine::new(LATEST);
    let flags = ["-k", "gemm|nccl", "--iterations", "2-3", "--counters", "SQ_WAVES"];
    count(
        &machine,
        &flags,
        "repeat 4; launch 1 gemm; launch 1 other; launch 1 ncclDevKernel_Generic; end",
    );
    assert_eq!(
        machine.query("select distinct dispatch_id from counters where not imputed"),
        ["4", "7"]
    );
    assert_eq!(machine.kernel_count(), 12);
    assert_eq!(
        machine.query("select count(*) from losses where cause = 'one-kernel-at-a-time'"),
        ["1"]
    );
}

#[test]
fn a_window_may_open_once_kernels_are_running() {
    let machine = Machine::new(ROCM_7_0);
    let script = "launch 2; repeat 2; range solve; launch 1 in 128; end; launch 1; end";
    count(&machine, &["--range", "solve", "--counters", "SQ_WAVES"], script);
    assert_eq!(machine.query(WAVES), ["2.0", "2.0"]);
}

#[test]
fn a_parent_without_a_gpu_has_counters_from_a_forked_and_a_spawned_child() {
    let machine = Machine::new(ROCM_7_0).with("DOUBLE_LATE_MS", 30);
    count(
        &machine,
        &["--counters", "SQ_WAVES"],
        "fork; launch 10; end; spawn; launch 20; end; wait",
    );
    let counted = "select count(*) from counters where name = 'SQ_WAVES' and not imputed group by pid order by 1";
    assert_eq!(
        (machine.query(counted), machine.losses()),
        (vec!["10".into(), "20".into()], vec![])
    );
}

#[test]
fn job_files_name_counters_and_a_user_s_counter_is_derived() {
    let machine = Machine::new(LATEST);
    let extra = "rocprofiler-sdk:\n  counters:\n  - name: TWICE\n    definitions:\n    - {architectures: [gfx942], expression: 'reduce(SQ_WAVES,sum)*2'}\n";
    fs::write(machine.path("extra.yaml"), extra).unwrap();
    fs::write(machine.path("jobs.txt"), "pmc: SQ_WAVES\npmc: TWICE\n").unwrap();
    fs::write(machine.path("jobs.yaml"), "jobs:\n- pmc: [SQ_WAVES]\n- pmc: [TWICE]\n").unwrap();
    for (file, prefix) in [("jobs.txt", "pmc"), ("jobs.yaml", "pass")] {
        let words = ["rocprofv3", "-i", file, "-E", "extra.yaml", "-o", "out", "-f", "csv"];
        machine.profile(&words, "launch 1").run().succeeds();
        assert_eq!(
            values(&machine, &format!("{prefix}_1/out_counter_collection.csv")),
            ["SQ_WAVES=16"]
        );
        assert_eq!(
            values(&machine, &format!("{prefix}_2/out_counter_collection.csv")),
            ["TWICE=32"]
        );
    }
}

#[test]
fn counters_that_do_not_fit_one_pass_are_refused_before_the_program_runs() {
    let words = ["rocprofv3", "--pmc", "GRBM_COUNT", "GRBM_GUI_ACTIVE", "GRBM_SPI_BUSY"];
    let outcome = Machine::new(LATEST)
        .profile(&words, "print ran")
        .run()
        .exits_with(1)
        .says("more than one pass");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn specifications_come_from_amd_smi_and_a_failed_query_is_unknown() {
    let specs = "select value from properties where device = 0 and key in ('compute_partition', 'gpu_model', 'max_mclk', \
                 'memory_partition', 'num_xcd', 'sqc_per_gpu', 'total_l2_chan', 'vbios') order by key";
    for version in [ROCM_6_2, ROCM_6_4, LATEST, ROCM_10_2] {
        let machine = Machine::new(version);
        count(&machine, &["--counters", "SQ_WAVES"], "launch 1");
        assert_eq!(
            machine.query(specs),
            ["SPX", "MI300X_A1", "1300", "NPS1", "8", "160", "128", "113-M3000100-102"]
        );
    }
    let machine = Machine::new(LATEST).with("DOUBLE_FAIL", "amdsmi_get_gpu_vbios_info");
    count(&machine, &["--counters", "SQ_WAVES"], "launch 1");
    assert_eq!(machine.query(specs)[6..], ["128", "unknown"]);
    let cause = machine.query("select message from losses where cause = 'unknown-specs'").concat();
    assert!(
        cause.contains("amdsmi_get_gpu_vbios_info failed with AMDSMI_STATUS_NOT_SUPPORTED"),
        "{cause}"
    );
}
