//! Every way in which counters have been laid out in files.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::fixture::{Workload, amd_data, cells, long_file, rocprof_compute};
use crate::support::{Run, query, shared_data, warpwave};

const AGENTS: &str = "Node_Id,Agent_Type,Name,Cu_Count,Wave_Front_Size\n\
                      5,GPU,gfx942,304,64\n0,CPU,EPYC,0,0\n3,GPU,gfx942,304,64\n";

/// As `rocprofv3 --pmc` writes it: one dispatch on each agent.
fn collection(pid: u32, agents: &[&str], counters: &[(&str, u32)]) -> String {
    let mut text =
        "Dispatch_Id,Agent_Id,Process_Id,Grid_Size,Kernel_Name,Workgroup_Size,VGPR_Count,\
                    Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n"
            .to_owned();
    for (agent, id) in agents.iter().zip(1..) {
        for (name, value) in counters {
            text += &format!("{id},{agent},{pid},64,K,64,8,{name},{value},{id}000,{id}{pid}\n");
        }
    }
    text
}

fn folder() -> Workload {
    let folder = Workload::new();
    std::fs::remove_file(folder.path().join("sysinfo.csv")).unwrap();
    folder
}

#[test]
fn gpus_are_numbered_by_node_and_a_strange_agent_is_reported() {
    let counters = collection(100, &["Agent 5", "Agent 3", "somewhere"], &[("SQ_WAVES", 1)]);
    let run = folder().with("1_agent_info.csv", AGENTS).with("1_counter_collection.csv", counters);
    let outcome =
        run.run("metrics", &["-b", "0", "--format", "csv"]).succeeds().says("\"somewhere\"");
    let all = cells(outcome.csv());
    assert_eq!(
        ["0.2.0", "0.2.1", "0.2.2"].map(|id| all.value(id, "GPU_ID").unwrap()),
        [1.0, 0.0, 2.0]
    );
    assert_eq!(run.cells(&["-b", "0", "--gpu", "0"]).value("0.2.0", "Dispatch_ID"), Some(2.0));
}

#[test]
fn rocprofv3_passes_are_joined_and_show_what_their_counters_allow() {
    let first = collection(
        100,
        &["Agent 3"],
        &[("TCC_HIT_sum", 3), ("SQ_LEVEL_WAVES", 0), ("SQ_ACCUM_PREV_HIRES", 70)],
    );
    let second = collection(300, &["Agent 3"], &[("TCC_MISS_sum", 1), ("FETCH_SIZE", 12)]);
    let run = (folder()
        .with("pmc_1/1_agent_info.csv", AGENTS)
        .with("pmc_1/1_counter_collection.csv", first))
    .with("pmc_2/2_agent_info.csv", AGENTS)
    .with("pmc_2/2_counter_collection.csv", second);
    let all = run.cells(&[]);
    assert_eq!((all.value("K", "Count"), all.value("K", "Sum(ns)")), (Some(1.0), Some(200.0)));
    assert_eq!(all.value("2.1.20", "Avg"), Some(75.0));
    assert_eq!(all.value("SQ_LEVEL_WAVES_ACCUM", "Avg"), Some(70.0));
    assert_eq!(all.value("AGPRs", "Avg"), Some(0.0));
    let shown = run.run("metrics", &[]).succeeds().prints("L2 Cache Hit Rate").prints("FETCH_SIZE");
    assert!(!shown.prints("their counters were not collected").stdout.contains("VALU Utilization"));
}

#[test]
fn without_a_known_gpu_the_counters_themselves_are_shown() {
    let Some(file) = shared_data("traces/rocprofv3-docs/counter_collection.csv") else { return };
    let outcome = warpwave().arg("metrics").arg(&file).args(["--format", "csv"]).run().succeeds();
    assert_eq!(
        cells(outcome.says("--set gpu_arch=").csv()).value("SQ_WAVES", "Max"),
        Some(16384.0)
    );
    let named = warpwave().arg("metrics").arg(&file).args(["--set", "gpu_arch=gfx90a"]).run();
    named.succeeds().prints("Wavefront Launch Stats");
}

#[test]
fn the_oldest_headers_and_level_files_are_read() {
    let header = "Index,KernelName,gpu-id,queue-id,grd,wgr,lds,scr,vgpr,sgpr,sig";
    let row = "0,\"k(int, int)\",4,1,512,64,0,0,12,16,0x7f00";
    let workload = Workload::new()
        .with("pmc_perf.csv", format!("{header},SQ_WAVES,BeginNs,EndNs\n{row},8,1000.25,1500.75\n"))
        .with(
            "SQ_LEVEL_WAVES.csv",
            format!("{header},SQ_WAVES,SQ_ACCUM_PREV_HIRES,BeginNs,EndNs\n{row},9,640,1,2\n"),
        );
    let names = [
        "SQ_WAVES",
        "SQ_LEVEL_WAVES_ACCUM",
        "End_Timestamp - Start_Timestamp",
        "Grid_Size",
        "Arch_VGPR",
        "Accum_VGPR",
    ];
    assert_eq!(workload.values(&names), [8.0, 640.0, 500.5, 512.0, 12.0, 0.0].map(Some));
    assert_eq!(workload.cells(&["-b", "0"]).value("0.2.0", "GPU_ID"), Some(4.0));
}

#[test]
fn a_wide_pass_names_its_accumulator() {
    let file = "Dispatch_ID,Kernel_Name,SQ_INST_LEVEL_LDS,SQ_LEVEL_WAVES,SQ_ACCUM_PREV_HIRES\n0,K,0,0,31\n";
    let workload = Workload::new().with("results_pmc_perf_SQ_INST_LEVEL_LDS_ACCUM.csv", file);
    assert_eq!(
        workload.values(&["SQ_INST_LEVEL_LDS_ACCUM", "SQ_LEVEL_WAVES_ACCUM"]),
        [Some(31.0), None]
    );
}

#[test]
fn the_channels_of_several_dies_make_one_list() {
    let file = "Dispatch_ID,Kernel_Name,XCC_Index,SQ_WAVES,TCC_REQ[0],TCC_REQ[1]\n0,K,0,5,1,2\n0,K,1,5,3,4\n";
    let all = Workload::new().with("pmc_perf_0.csv", file).cells(&["-b", "0", "18.3"]);
    assert_eq!(
        [0, 1, 2, 3].map(|at| all.value(&format!("18.3.{at}"), "Max").unwrap()),
        [1.0, 2.0, 3.0, 4.0]
    );
    assert_eq!(all.value("K", "Count"), Some(1.0));
}

#[test]
fn the_markers_of_several_processes_are_all_read() {
    let markers = |pid| {
        format!(
            "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\nMARKER_CORE_RANGE_API,step,{pid},{pid},1,10,20\n"
        )
    };
    let run = folder()
        .with("7_marker_api_trace.csv", markers(7))
        .with("8_marker_api_trace.csv", markers(8));
    assert_eq!(query(run.path(), "SELECT pid, name FROM markers ORDER BY 1"), ["7|step", "8|step"]);
}

#[test]
fn compressed_files_and_databases_read_as_the_plain_ones() {
    let launches = [
        ("A", 64, 100, "TCC_HIT_sum=3 TCC_MISS_sum=1"),
        ("B", 128, 300, "TCC_HIT_sum=1 TCC_MISS_sum=5"),
    ];
    let (plain, options) = (Workload::of_passes(&[&launches]), ["-b", "0", "2.1", "17"]);
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(long_file(&launches).as_bytes()).unwrap();
    let compressed = Workload::new().with("results_pmc_perf_0.csv.gz", packed.finish().unwrap());
    assert_eq!(compressed.cells(&options), plain.cells(&options));
    let database = Workload::new();
    let file = database.path().join("pmc_perf_0.db");
    plain.run("export", &["--to", "rocpd", "-o", file.to_str().unwrap()]).succeeds();
    assert_eq!(database.cells(&options), plain.cells(&options));
    let alone = warpwave().arg("metrics").arg(&file).args(["--format", "csv"]).run().succeeds();
    assert_eq!(cells(alone.csv()).value("2.1.20", "Avg"), Some(40.0));
}

#[test]
fn a_workload_without_counters_says_what_it_lacks() {
    let header = "Dispatch_ID,Kernel_Name,SQ_A,SQ_B\n";
    let incomplete = format!("{header}0,K,1,\n1,K,,2\n");
    Workload::new().run("metrics", &[]).exits_with(1).says("no counter file");
    for (content, cause) in
        [("", "it is empty"), (header, "only a header"), (&incomplete, "no complete row")]
    {
        let workload = Workload::new().with("pmc_perf.csv", content);
        workload.run("metrics", &[]).exits_with(1).says("pmc_perf.csv").says(cause);
        let Some(samples) =
            amd_data("workloads/vcopy_pc_sampling_only/MI300A_A1/ps_file_results.json")
        else {
            continue;
        };
        let sampled = workload.with("ps_file_results.json", std::fs::read(samples).unwrap());
        assert_eq!(sampled.cells(&["-b", "0"]).value("0.1.0", "Count"), Some(3.0));
    }
    folder().with("pmc_perf.csv", header).run("metrics", &[]).exits_with(1).says("no sysinfo.csv");
}

#[test]
fn a_short_row_of_roofs_fails_only_the_roofs() {
    let launches = [("A", 64, 9, "TCC_HIT_sum=1 TCC_MISS_sum=1")];
    for rows in ["0,1000\n", "0,1000\n1,1000,2000\n"] {
        let workload = Workload::of_passes(&[&launches])
            .with("roofline.csv", format!("device,HBMBw,L2Bw\n{rows}"));
        workload
            .run("roofline", &["--view", "roofs"])
            .exits_with(1)
            .says("Inconsistent row length")
            .says("row 2");
        let analyzed =
            rocprof_compute().args(["analyze", "-p"]).arg(workload.path()).run().succeeds();
        analyzed.prints("Inconsistent row length: row 2").prints("L2 Cache Hit Rate");
    }
}

#[test]
fn a_folder_of_workloads_must_hold_just_one() {
    let file = long_file(&[("A", 64, 9, "SQ_WAVES=1")]);
    let add = |to: Workload, gpu: &str| {
        to.with(&format!("{gpu}/sysinfo.csv"), crate::fixture::SYSINFO)
            .with(&format!("{gpu}/pmc_perf.csv"), &file)
    };
    let one = add(folder(), "MI300X");
    assert_eq!(one.cells(&["-b", "0"]).value("A", "Count"), Some(1.0));
    add(one, "MI350").run("metrics", &[]).exits_with(1).says("several workloads");
}

#[test]
fn files_of_many_pieces_lose_no_value() {
    const COLUMNS: u64 = 300;
    let value = |row: u64, column: u64| {
        (row * 7919 + column * 104_729).pow(2) % 10_u64.pow(1 + column as u32 % 11)
    };
    let mut wide: String = (0..COLUMNS).map(|column| format!("SQ_C{column},")).collect();
    wide += "Dispatch_ID,Kernel_Name\r\n";
    let mut long = "Dispatch_ID,Kernel_Name,Counter_Name,Counter_Value\n".to_owned();
    let name = "kernel<float, 4>".repeat(8);
    for row in 0..3000 {
        let ending = if row % 2 == 0 { ".0" } else { "" };
        wide.extend((0..COLUMNS).map(|column| format!("{}{ending},", value(row, column))));
        wide += &format!("{row},\"{name}\"\r\n");
        long.extend((0..11).map(|column| {
            format!("{row},\"{name}\",SQ_C{column},{}{ending}\n", value(row, column))
        }));
    }
    let formulas: Vec<String> = (0..11).map(|column| format!("SUM(SQ_C{column})")).collect();
    let sums: Vec<_> = (0..11)
        .map(|column| Some((0..3000).map(|row| value(row, column)).sum::<u64>() as f64))
        .collect();
    for file in [wide, long] {
        assert!(file.len() > 4 << 20);
        let workload = Workload::new().with("pmc_perf.csv", file);
        assert_eq!(workload.values(&formulas.iter().map(String::as_str).collect::<Vec<_>>()), sums);
    }
}
