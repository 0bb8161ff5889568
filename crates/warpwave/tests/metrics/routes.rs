//! A workload gives the same metrics read directly, through a window, and after an export.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::fixture::{SYSINFO, amd_data};
use crate::support::{CsvRow, Run, query, warpwave};

fn metrics(input: &Path, options: &[&str]) -> Vec<CsvRow> {
    let mut command = warpwave();
    command.arg("metrics").arg(input).args(options).args(["--format", "csv"]).run().succeeds().csv()
}

fn export(input: &Path, output: &Path) {
    let mut command = warpwave();
    command.arg("export").arg(input).args(["--to", "capture", "-o"]).arg(output).run().succeeds();
}

#[test]
fn every_route_gives_the_same_values_in_every_layout() {
    for name in [
        "no_roof/MI300X_A1",
        "ipblocks_SQ_TA/MI100",
        "vcopy_csv_passes/MI350",
        "vcopy_iteration_multiplexing/MI350",
    ] {
        let Some(workload) = amd_data(&format!("workloads/{name}")) else { return };
        let folder = tempdir().unwrap();
        let capture = folder.path().join("capture");
        export(&workload, &capture);
        let direct = metrics(&workload, &[]);
        assert!(direct.iter().filter(|row| !row["value"].is_empty()).count() > 50, "{name}");
        for other in [metrics(&workload, &["--start", "0s"]), metrics(&capture, &[])] {
            let differing = direct.iter().zip(&other).find(|(a, b)| a != b);
            assert_eq!((direct.len(), differing), (other.len(), None), "{name}");
        }
    }
}

#[test]
fn the_counters_table_is_whole_and_follows_a_window() {
    let folder = tempdir().unwrap();
    let (workload, capture) = (folder.path().join("workload"), folder.path().join("capture"));
    fs::create_dir(&workload).unwrap();
    fs::write(workload.join("sysinfo.csv"), SYSINFO).unwrap();
    let passes = "Dispatch_ID,Kernel_Name,GPU_ID,Start_Timestamp,End_Timestamp,SQ_WAVES,TCC_HIT[3]\n\
                  0,a,0,100,200,1,10\n1,a,0,300,400,2,\n2,b,0,500,600,4,40.5\n";
    fs::write(workload.join("pmc_perf.csv"), passes).unwrap();
    export(&workload, &capture);
    let sql = "select name, count(*) as n, sum(value) as total from counters group by 1 order by 1";
    for input in [&workload, &capture] {
        assert_eq!(query(input, sql), ["SQ_WAVES|3|7.0", "TCC_HIT[3]|2|50.5"]);
        let mut late = warpwave();
        late.arg("query").arg(input).args([sql, "--start", "250", "--format", "csv"]);
        late.run().succeeds().prints("SQ_WAVES,2,6.0\nTCC_HIT[3],1,40.5\n");
    }
    for format in ["json", "pftrace"] {
        let (output, mut command) = (folder.path().join(format), warpwave());
        command
            .arg("export")
            .arg(&capture)
            .args(["--to", format, "-o"])
            .arg(&output)
            .run()
            .succeeds();
        assert!(
            String::from_utf8_lossy(&fs::read(output).unwrap()).contains("SQ_WAVES"),
            "{format}"
        );
    }
}
