//! PC sampling through the `rocprofv3` front end, on the CUPTI double.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::disassembly::{cubin, cuda_home};
use crate::fixture::cells;
use crate::support::cuda::{app, warpwave_with_gpu};
use crate::support::{CsvRow, Run, warpwave};
use crate::workloads::csv_rows;

const HOST_TRAP: &str = "--pc-sampling-unit time --pc-sampling-method host_trap \
    --pc-sampling-interval 1 -d DIR -o out --output-format csv json";
const STOCHASTIC: &str = "--pc-sampling-unit cycles --pc-sampling-method stochastic \
    --pc-sampling-interval 1048576 --kernel-trace -d DIR -o out --output-format csv json";
const JOB: &str = r#"{"jobs": [{"pc_sampling_unit": "time", "pc_sampling_method": "host_trap",
    "pc_sampling_interval": 1, "output_directory": "DIR", "output_file": "out",
    "output_format": ["csv", "json"]}]}"#;

fn rocprofv3(folder: &TempDir, flags: &str) -> Command {
    cubin(folder.path());
    let mut command = warpwave_with_gpu();
    command.current_dir(folder).env("CUDA_HOME", cuda_home()).arg("rocprofv3");
    command.args(flags.split(' ')).arg("--").arg(app()).arg("module nap.cubin; launch 2 nap; sync");
    command
}

/// The CSV's rows, and the JSON's process.
fn results(folder: &TempDir, method: &str) -> (Vec<CsvRow>, Value) {
    let text = |name: &str| fs::read_to_string(folder.path().join("DIR").join(name)).unwrap();
    let json: Value = serde_json::from_str(&text("out_results.json")).unwrap();
    (
        csv_rows(&text(&format!("out_pc_sampling_{method}.csv"))),
        json["rocprofiler-sdk-tool"][0].clone(),
    )
}

#[test]
fn flags_and_job_files_give_samples_with_dispatch_instruction_and_line() {
    for flags in [HOST_TRAP, "-i input.json", "-i input.yml"] {
        let folder = TempDir::new().unwrap();
        // JSON is YAML too.
        for name in ["input.json", "input.yml"] {
            fs::write(folder.path().join(name), JOB).unwrap();
        }
        rocprofv3(&folder, flags).run().succeeds();
        let (rows, process) = results(&folder, "host_trap");
        let records = process["buffer_records"]["pc_sample_host_trap"].as_array().unwrap();
        assert_eq!((rows.len(), records.len()), (20, 20), "{flags}");
        for (row, sample) in rows.iter().zip(records) {
            let string = |list: &str| {
                &process["strings"][list][sample["inst_index"].as_u64().unwrap() as usize]
            };
            assert_eq!(row["Dispatch_Id"], sample["record"]["dispatch_id"].to_string());
            assert_eq!(*string("pc_sample_instructions"), row["Instruction"]);
            assert_eq!(*string("pc_sample_comments"), row["Instruction_Comment"]);
            assert!(
                !row["Instruction"].is_empty() && row["Instruction_Comment"].contains("nap.cu:")
            );
            assert!(row["Exec_Mask"].is_empty() && sample["record"]["exec_mask"].is_null());
        }
        assert_eq!(rows.iter().filter(|row| row["Dispatch_Id"] == "2").count(), 10);
    }
}

#[test]
fn stochastic_samples_say_whether_the_wave_issued_and_read_back_as_hot_spots() {
    let folder = TempDir::new().unwrap();
    rocprofv3(&folder, STOCHASTIC).run().succeeds();
    let (rows, _) = results(&folder, "stochastic");
    let stalled = rows.iter().filter(|row| row["Wave_Issued_Instruction"] == "0");
    assert_eq!(stalled.filter(|row| row["Stall_Reason"].ends_with("sleeping")).count(), 12);
    assert_eq!(rows.iter().filter(|row| row["Wave_Issued_Instruction"] == "1").count(), 8);
    let mut hotspots = warpwave();
    hotspots.arg("hotspots").arg(folder.path().join("DIR"));
    assert_eq!(
        cells(&mut hotspots, &["kernel", "line", "samples", "top_stall"])[0],
        "nap|9|14|sleeping"
    );
}

#[test]
fn a_gpu_that_cannot_sample_says_so() {
    let folder = TempDir::new().unwrap();
    let mut refused = rocprofv3(&folder, HOST_TRAP);
    refused.env("CUDA_DOUBLE_FAILS", "cuptiPCSamplingEnable=27");
    refused.run().exits_with(1).says("PC sampling unavailable");
    let by_instructions = HOST_TRAP.replace("time", "instructions");
    rocprofv3(&folder, &by_instructions).run().exits_with(1).says("not by instructions");
}
