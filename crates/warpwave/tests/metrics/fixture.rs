//! Small workloads with known answers, and the cells that come of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{CsvRow, Outcome, Run, shared_data, warpwave};

pub const SYSINFO: &str = "\
gpu_arch,gpu_model,cu_per_gpu,se_per_gpu,wave_size,max_waves_per_cu,max_sclk,max_mclk,total_l2_chan,num_xcd
gfx942,MI300X_A1,304,32,64,32,2100,1300,4,2
";

pub fn amd_data(path: &str) -> Option<PathBuf> {
    shared_data(&format!("amd-counters/{path}"))
}

pub fn read_csv(path: &Path) -> Vec<CsvRow> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

pub fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}

/// By metric id and column.
#[derive(Debug, PartialEq)]
pub struct Cells(pub BTreeMap<(String, String), CsvRow>);

pub fn cells(rows: Vec<CsvRow>) -> Cells {
    Cells(
        rows.into_iter()
            .map(|row| ((row["metric_id"].clone(), row["column"].clone()), row))
            .collect(),
    )
}

impl Cells {
    /// `metric` is an id, or a name that comes first.
    #[track_caller]
    fn cell(&self, metric: &str, column: &str) -> &CsvRow {
        let is_it = |row: &&CsvRow| {
            row["column"] == column && (row["metric_id"] == metric || row["metric"] == metric)
        };
        self.0.values().find(is_it).unwrap_or_else(|| panic!("no {column} of {metric} in {self:?}"))
    }

    #[track_caller]
    pub fn value(&self, metric: &str, column: &str) -> Option<f64> {
        self.cell(metric, column)["value"].parse().ok()
    }

    #[track_caller]
    pub fn note(&self, metric: &str, column: &str) -> &str {
        &self.cell(metric, column)["note"]
    }
}

/// A kernel, its grid, its duration, and counters written as `SQ_WAVES=4 GRBM_COUNT=9`.
pub type Launch<'a> = (&'a str, u32, u64, &'a str);

pub fn long_file(launches: &[Launch]) -> String {
    let mut text = "GPU_ID,Dispatch_ID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,Kernel_Name,\
                    Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
        .to_owned();
    for (id, (kernel, grid, duration, counters)) in launches.iter().enumerate() {
        let start = 1_000_001 * (id as u64 + 1);
        for counter in counters.split_whitespace().map(|counter| counter.replace('=', ",")) {
            text += &format!(
                "2,{id},{grid},64,0,\"{kernel}\",{start},{},{counter}\n",
                start + duration
            );
        }
    }
    text
}

pub struct Workload(TempDir);

impl Workload {
    /// With only `sysinfo.csv`.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("sysinfo.csv", SYSINFO)
    }

    pub fn of_passes(passes: &[&[Launch]]) -> Self {
        passes.iter().enumerate().fold(Self::new(), |workload, (pass, launches)| {
            workload.with(&format!("results_pmc_perf_{pass}.csv"), long_file(launches))
        })
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs in the workload's folder.
    pub fn run(&self, verb: &str, options: &[&str]) -> Outcome {
        warpwave().current_dir(self.path()).args([verb, "."]).args(options).run()
    }

    #[track_caller]
    pub fn cells(&self, options: &[&str]) -> Cells {
        cells(self.run("metrics", &[options, &["--format", "csv"]].concat()).succeeds().csv())
    }

    /// Evaluates each of `formulas`, as the metrics 50.1.0 and on of a panel file.
    pub fn evaluate(&self, formulas: &[&str]) -> Outcome {
        let mut panel =
            "Panel Config:\n  id: 5000\n  title: Own\n  data source:\n  - metric_table:\n      \
                         id: 5001\n      header: {metric: Metric, value: Value}\n      metric:\n"
                .to_owned();
        for (position, formula) in formulas.iter().enumerate() {
            panel += &format!("        m{position}: {{value: '{formula}'}}\n");
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("5000_own.yaml"), panel).unwrap();
        self.run("metrics", &["--config-dir", folder.path().to_str().unwrap(), "--format", "csv"])
    }

    #[track_caller]
    pub fn values(&self, formulas: &[&str]) -> Vec<Option<f64>> {
        let rows = self.evaluate(formulas).succeeds().csv();
        rows.iter().map(|row| row["value"].parse().ok()).collect()
    }
}

pub fn rocprof_compute() -> Command {
    let mut command = warpwave();
    command.arg("rocprof-compute").env_remove("COLUMNS");
    command
}

/// The words of the first line that starts with `start`.
#[track_caller]
pub fn line(outcome: &Outcome, start: &str) -> String {
    let lines =
        outcome.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let found = lines.into_iter().find(|line| line.starts_with(start));
    found.unwrap_or_else(|| panic!("no line starts with {start:?}:\n{}", outcome.stdout))
}
