//! Which files of a workload folder hold what. Letter case and a final `.gz` make no difference.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::{At, Result};

const JOINED: &str = "pmc_perf.csv";

pub struct Files {
    pub folder: PathBuf,
    by_plain_name: BTreeMap<String, PathBuf>,
}

pub enum Counters<'a> {
    Sheets(Sheets<'a>),
    /// In rocpd's format.
    Databases(Vec<&'a Path>),
}

pub struct Sheets<'a> {
    /// One for each pass, or the one that they were joined into.
    pub passes: Vec<&'a Path>,
    pub are_joined: bool,
    /// Old passes of which a joined file lacks the accumulated level.
    pub levels: Vec<&'a Path>,
}

pub fn plain_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    Some(name.strip_suffix(".gz").unwrap_or(&name).to_owned())
}

pub fn marks_a_workload(plain_name: &str) -> bool {
    [JOINED, "sysinfo.csv"].contains(&plain_name) || is_sheet(plain_name, &["results_pmc_perf_"])
}

fn is_sheet(plain_name: &str, starts: &[&str]) -> bool {
    plain_name.ends_with(".csv") && starts.iter().any(|start| plain_name.starts_with(start))
}

/// The level counter or the number that a pass is named after, in capitals.
pub fn pass_name(path: &Path) -> String {
    let name = plain_name(path).unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default();
    let stem = stem.trim_start_matches("results_").trim_start_matches("pmc_perf_");
    stem.trim_end_matches("_accum").to_ascii_uppercase()
}

impl Files {
    pub fn of(folder: &Path) -> Result<Self> {
        let entries = folder.read_dir().at(folder)?.map(|entry| Ok(entry.at(folder)?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        // Of a file and its compressed copy, the former is then the later, and stays.
        paths.sort_by(|a, b| b.cmp(a));
        let named = paths.into_iter().filter_map(|path| Some((plain_name(&path)?, path)));
        Ok(Self { folder: folder.into(), by_plain_name: named.collect() })
    }

    pub fn are_of_a_workload(&self) -> bool {
        self.by_plain_name.keys().any(|name| marks_a_workload(name))
    }

    pub fn find(&self, plain_name: &str) -> Option<&Path> {
        self.by_plain_name.get(plain_name).map(PathBuf::as_path)
    }

    pub fn named(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&Path> {
        let wanted = self.by_plain_name.iter().filter(|file| is_wanted(file.0));
        wanted.map(|file| file.1.as_path()).collect()
    }

    /// One file, or from 3.9 one for each process, which starts with its pid.
    pub fn samples(&self) -> Vec<PathBuf> {
        let pid = |name: &str| match name.strip_suffix("ps_file_results.json")? {
            "" => Some(0),
            prefix => prefix.strip_suffix('_')?.parse::<u64>().ok(),
        };
        let files = self.by_plain_name.iter().filter_map(|(name, path)| Some((pid(name)?, path)));
        BTreeSet::from_iter(files).into_iter().map(|(_, path)| path.clone()).collect()
    }

    pub fn counters(&self) -> Option<Counters<'_>> {
        let sheets = |starts| self.named(|name| is_sheet(name, starts));
        let levels = sheets(&["sq_", "sqc_"]);
        if let Some(joined) = self.find(JOINED) {
            let joined = Sheets { passes: vec![joined], are_joined: true, levels };
            return Some(Counters::Sheets(joined));
        }
        let mut passes = sheets(&["results_"]);
        if passes.is_empty() {
            passes = sheets(&["pmc_perf_"]);
        }
        let known: BTreeSet<String> = passes.iter().map(|path| pass_name(path)).collect();
        passes.extend(levels.into_iter().filter(|path| !known.contains(&pass_name(path))));
        if !passes.is_empty() {
            return Some(Counters::Sheets(Sheets { passes, are_joined: false, levels: vec![] }));
        }
        let databases = self.named(|name| name.ends_with(".db"));
        (!databases.is_empty()).then_some(Counters::Databases(databases))
    }

    /// One release wrote some passes in two forms.
    pub fn listed_passes(&self) -> usize {
        let Some(Ok(inputs)) = self.find("perfmon").map(Self::of) else { return 0 };
        let is_pass = |name: &str| {
            let is_job = name.starts_with("pmc_perf_") && name.ends_with(".yaml");
            is_job || (name.ends_with(".txt") && name != "timestamps.txt")
        };
        inputs.named(is_pass).into_iter().map(pass_name).collect::<BTreeSet<_>>().len()
    }
}
