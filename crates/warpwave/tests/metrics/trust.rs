//! A value says how far it can be trusted.

use std::process::Command;

use crate::fixture::{Workload, amd_data, cells, is_close, line, rocprof_compute};
use crate::support::{BINARY, Run, warpwave};

const UNITS: [&str; 4] = ["per_kernel", "per_wave", "per_cycle", "per_second"];

#[test]
fn a_mean_lies_between_the_extremes_under_every_normalisation() {
    let workload = Workload::of_passes(&[&[
        ("A", 64, 100, "SQ_INSTS_SALU=10 SQ_WAVES=1 GRBM_GUI_ACTIVE=80"),
        ("A", 64, 900, "SQ_INSTS_SALU=20 SQ_WAVES=8 GRBM_GUI_ACTIVE=30"),
        ("A", 64, 500, "SQ_INSTS_SALU=30 SQ_WAVES=3 GRBM_GUI_ACTIVE=10"),
    ]]);
    for (unit, mean) in UNITS.into_iter().zip([20.0, 5.0, 1.0, 4e7]) {
        let cells = workload.cells(&["-b", "10.1", "-n", unit]);
        let [min, avg, max] =
            ["Min", "Avg", "Max"].map(|column| cells.value("SALU", column).unwrap());
        assert!(is_close(avg, mean) && min < avg && avg < max, "{unit}: {min} {avg} {max}");
    }
}

#[test]
fn that_holds_for_every_metric_of_real_workloads() {
    let names = [
        "vcopy/MI100",
        "vcopy/MI200",
        "no_roof/MI300A_A1",
        "vcopy_iteration_multiplexing/MI350",
        "vcopy/RDNA35_HALO",
    ];
    for (name, unit) in names.into_iter().zip(UNITS.into_iter().cycle().skip(1)) {
        let Some(path) = amd_data(&format!("workloads/{name}")) else { return };
        let all = cells(
            warpwave().arg("metrics").arg(path).args(["-n", unit, "--format", "csv"]).run().csv(),
        );
        let number = |id: &String, column: &str| {
            all.0.get(&(id.clone(), column.into()))?["value"].parse::<f64>().ok()
        };
        let triples = all.0.keys().filter(|key| key.1 == "Avg").filter_map(|(id, _)| {
            Some((id, number(id, "Min")?, number(id, "Avg")?, number(id, "Max")?))
        });
        let checked =
            triples.inspect(|(id, min, avg, max)| assert!(min <= avg && avg <= max, "{name} {id}"));
        assert!(checked.count() > 50, "{name}");
        for row in all.0.values().filter(|row| row["value"].is_empty()) {
            assert!(row["note"].starts_with("unavailable: "), "{row:?}");
            assert!(!row["note"].contains("contradicts"), "{row:?}");
        }
    }
}

#[test]
fn a_ratio_is_that_of_the_sums_however_dispatches_are_selected() {
    let workload = Workload::of_passes(&[&[
        ("gemm", 64, 9, "TCC_HIT_sum=9 TCC_MISS_sum=1"),
        ("other", 64, 9, "TCC_HIT_sum=5 TCC_MISS_sum=5"),
        ("gemm", 64, 9, "TCC_HIT_sum=100 TCC_MISS_sum=900"),
    ]]);
    for selection in
        [&["-k", "gemm"][..], &["-d", "0", "2"], &["-k", "0"], &["-k", "gemm", "-d", "0-2"]]
    {
        let rate =
            workload.cells(&[&["-b", "2.1"], selection].concat()).value("L2 Cache Hit Rate", "Avg");
        assert!(is_close(rate.unwrap(), 100.0 * 109.0 / 1010.0), "{selection:?}");
    }
    workload
        .run("metrics", &["-b", "2.1"])
        .succeeds()
        .prints("the sum of its numerators over the sum");
    let explained = workload.run("metrics", &["-k", "gemm", "--explain", "2.1.20"]).succeeds();
    assert!(line(&explained, "Avg").contains("SUM(100 * TCC_HIT_sum)"), "{}", explained.stdout);
    assert_eq!(line(&explained, "TCC_MISS_sum"), "TCC_MISS_sum 901.00 sum");
    assert_eq!(line(&explained, "l2_lookups"), "l2_lookups TCC_HIT_sum + TCC_MISS_sum 1010.00 sum");
}

#[test]
fn a_negative_difference_keeps_its_value_and_shows_its_inputs() {
    let workload =
        Workload::of_passes(&[&[("A", 64, 9, "TCC_TOTAL=100")], &[("A", 64, 9, "TCC_LOCAL=110")]]);
    let row = &workload.evaluate(&["SUM(TCC_TOTAL - TCC_LOCAL)"]).succeeds().csv()[0];
    assert_eq!(row["value"], "-10.0");
    assert_eq!(
        row["note"],
        "impossible: negative, from inconsistent inputs (TCC_TOTAL = 100, TCC_LOCAL = 110)"
    );
}

#[test]
fn a_value_over_its_peak_is_flagged_in_every_output() {
    const FLAG: &str = "impossible: over 100% of the peak";
    let workload =
        Workload::of_passes(&[&[("A", 64, 9, "SQ_ACTIVE_INST_SCA=456 GRBM_GUI_ACTIVE=2")]]);
    let chosen = ["-b", "SALU Utilization"];
    let all = workload.cells(&chosen);
    assert_eq!(
        (all.value("SALU Utilization", "Avg"), all.note("SALU Utilization", "Avg")),
        (Some(150.0), FLAG)
    );
    workload.run("metrics", &[&chosen[..], &["--format", "json"]].concat()).prints(FLAG);
    workload.run("metrics", &chosen).prints("![1]").prints(FLAG);
    let analyze = |more: &[&str]| {
        rocprof_compute()
            .current_dir(workload.path())
            .args(["analyze", "-p", "."])
            .args(chosen)
            .args(more)
            .run()
            .succeeds()
    };
    analyze(&[]).prints(FLAG);
    analyze(&["-p", "."]).prints(FLAG);
    for (format, file) in [("txt", "out.txt"), ("db", "out.db"), ("csv", "out/kernel_metric.csv")] {
        analyze(&["--output-format", format, "--output-name", "out"]);
        assert!(
            String::from_utf8_lossy(&std::fs::read(workload.path().join(file)).unwrap())
                .contains(FLAG)
        );
    }
}

#[test]
fn a_rate_over_no_time_is_unavailable() {
    let workload = Workload::of_passes(&[&[("A", 64, 0, "SQ_X=8"), ("B", 64, 4, "SQ_X=8")]]);
    let rate = "SUM(SQ_X) / SUM(End_Timestamp - Start_Timestamp)";
    let row = &workload.evaluate(&[rate]).succeeds().csv()[0];
    assert_eq!((&*row["value"], &*row["note"]), ("2.0", "from 1 of 2 dispatches"));
    let workload = Workload::of_passes(&[&[("A", 64, 0, "SQ_X=8")]]);
    let row = &workload.evaluate(&[rate]).succeeds().csv()[0];
    assert!(row["value"].is_empty() && row["note"].contains("duration is zero"), "{row:?}");
}

#[test]
fn waves_without_instructions_mean_dead_counters_not_an_idle_gpu() {
    let counters = "SQ_WAVES=64 GRBM_GUI_ACTIVE=900 SQ_INSTS=0 SQ_INSTS_VALU=0 SQ_ACTIVE_INST_VALU=0 TCC_HIT_sum=0 TCC_MISS_sum=5";
    let workload = Workload::of_passes(&[&[("A", 64, 9, counters)]]);
    let all = workload.cells(&["-b", "2.1"]);
    assert_eq!(all.value("VALU Utilization", "Avg"), None);
    let note = all.note("VALU Utilization", "Avg");
    assert!(
        note.contains("SQ_ACTIVE_INST_VALU is not working") && note.contains("--perf-level"),
        "{note}"
    );
    assert_eq!(all.value("L2 Cache Hit Rate", "Avg"), Some(0.0));
    workload.run("metrics", &[]).succeeds().prints("is not working");
}

/// Vendor functions are looked up by name, so one that the binary does not name cannot be called.
#[test]
fn no_setting_of_a_device_can_be_changed() {
    let search = |pattern: &str| Command::new("grep").args(["-qaE", pattern, BINARY]).run();
    search("amdsmi_get_").exits_with(0);
    search("amdsmi_(set|reset)_|nvmlDevice(Set|Reset)").exits_with(1);
}

#[test]
fn a_clock_of_zero_gives_no_peak_until_it_is_corrected() {
    let sysinfo = crate::fixture::SYSINFO.replace("2100", "0");
    let workload =
        Workload::of_passes(&[&[("A", 64, 9, "SQ_WAVES=1")]]).with("sysinfo.csv", sysinfo);
    assert!(
        workload.cells(&["-b", "2.1.0"]).note("2.1.0", "Peak").contains("max_sclk is missing or 0")
    );
    let peak = workload.cells(&["-b", "2.1.0", "--set", "max_sclk=1000"]).value("2.1.0", "Peak");
    assert_eq!(peak, Some(304.0 * 128.0));
    workload.run("metrics", &["--set", "max_clk=1000"]).exits_with(2).says("no fact of the GPU");
}

#[test]
fn a_kernel_is_set_against_the_roof_of_its_own_precision() {
    let kinds = ["ADD", "MUL", "TRANS", "FMA"]
        .map(|kind| ["F16", "F32", "F64"].map(|size| format!("{kind}_{size}")));
    let matrix = ["F8", "F16", "BF16", "F32", "F64"].map(|size| format!("MFMA_MOPS_{size}"));
    let counters = |busy: &str| {
        let names = kinds.iter().flatten().chain(&matrix);
        let counts = names
            .map(|name| format!("SQ_INSTS_VALU_{name}={} ", if name == busy { 1000 } else { 0 }));
        counts.collect::<String>() + "TCP_TOTAL_CACHE_ACCESSES_sum=500"
    };
    let [single, double, bf16] = ["FMA_F32", "ADD_F64", "MFMA_MOPS_BF16"].map(counters);
    let workload = Workload::of_passes(&[&[
        ("a", 64, 4000, &single),
        ("b", 64, 2000, &double),
        ("c", 64, 1000, &bf16),
    ]])
    .with("roofline.csv", "device,L1Bw,FP32Flops,FP64Flops,MFMABF16Flops\n0,100,64,50,2000\n");
    let points = workload.run("roofline", &["--format", "csv"]).succeeds().csv();
    let keys = [
        "kernel",
        "intensity",
        "gflops",
        "precision",
        "compute_roof_gflops",
        "percent_of_attainable",
    ];
    let at_l1 = points
        .iter()
        .filter(|point| point["level"] == "L1")
        .map(|point| keys.map(|key| &*point[key]).join(" "));
    let expected = [
        "a 2.0 32.0 FP32 vector 64.0 50.0",
        "b 1.0 32.0 FP64 vector 50.0 64.0",
        "c 8.0 512.0 BF16 matrix 2000.0 64.0",
    ];
    assert_eq!(at_l1.collect::<Vec<_>>(), expected);
    workload
        .run("roofline", &["--view", "roofs", "--format", "csv"])
        .prints("BF16 matrix,matrix,2000.0,GFLOP/s");
    workload
        .run("roofline", &["--set", "roof.FP32Flops=16"])
        .succeeds()
        .prints("over 100% of the peak");
}

#[test]
fn a_mean_time_says_that_it_lacks_a_dispatch() {
    let file = "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,SQ_WAVES\n\
                0,k,10,20,1\n1,k,30,25,1\n";
    let all = Workload::new().with("pmc_perf.csv", file).cells(&["-b", "7.2.0"]);
    assert_eq!(all.value("7.2.0", "Avg"), Some(10.0));
    assert_eq!(all.note("7.2.0", "Avg"), "from 1 of 2 dispatches");
}

#[test]
fn a_roof_that_is_set_counts_or_is_refused() {
    let workload = Workload::of_passes(&[&[("k", 64, 9, "SQ_WAVES=1")]]);
    let roofs = |fact| workload.run("roofline", &["--view", "roofs", "--set", fact]);
    roofs("roof.hbmbw=4000").succeeds().prints("4000.00");
    roofs("roof.HBM=4000").exits_with(2).says("\"HBM\" is no roof");
}

#[test]
fn each_view_of_the_roofline_says_that_it_leaves_out_kernels() {
    let workload =
        Workload::of_passes(&[&[("large", 64, 9, "SQ_WAVES=1"), ("tiny", 64, 1, "SQ_WAVES=1")]]);
    for view in ["points", "metrics"] {
        let outcome = workload.run("roofline", &["--view", view, "--rows", "1"]).succeeds();
        assert!(!outcome.prints("The first 1 of 2 kernels").stdout.contains("tiny"));
    }
}
