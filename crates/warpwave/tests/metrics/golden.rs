//! Every result that `rocprof-compute` 3.8.0 gave on real and generated workloads.
//!
//! Where it is known to be wrong, or depends on the order of files, `reference.py` has the value.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::fixture::{Cells, amd_data, cells, is_close, read_csv};
use crate::support::{CsvRow, Run, python, repository, warpwave};

/// A metric's id, and a column.
type Place = (String, String);

struct Case {
    data: PathBuf,
    /// Such as `vcopy/MI200/per_wave`.
    name: String,
    workload: PathBuf,
    options: Vec<String>,
    mismatches: Vec<String>,
    compared: usize,
}

fn check(is_wanted: fn(&str) -> bool) {
    let Some(data) = amd_data("") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let (mut mismatches, mut cases) = (Vec::new(), 0);
    for entry in read_csv(&data.join("golden/manifest.csv")) {
        let folder = format!("{}/{}", entry["workload"], entry["gpu"]);
        if !is_wanted(&folder) || entry["non_empty"] == "0" {
            continue;
        }
        let mut case = Case {
            name: format!("{folder}/{}", entry["variant"]),
            workload: workload(&data, &folder, &entry["generator"], scratch.path()),
            options: native_options(&entry["command"]),
            data: data.clone(),
            mismatches: Vec::new(),
            compared: 0,
        };
        case.check_cells();
        assert!(case.compared >= entry["non_empty"].parse().unwrap(), "{}", case.name);
        case.check_points();
        case.check_ceilings();
        mismatches.extend(case.mismatches);
        cases += 1;
    }
    assert!(cases > 0);
    let shown = mismatches.iter().take(60).cloned().collect::<Vec<_>>().join("\n");
    assert!(mismatches.is_empty(), "{} cells differ:\n{shown}", mismatches.len());
}

fn workload(data: &Path, folder: &str, generator: &str, scratch: &Path) -> PathBuf {
    if generator.is_empty() {
        return data.join("workloads").join(folder);
    }
    let generated = scratch.join(folder);
    if !generated.exists() {
        let words: Vec<&str> = generator.split(' ').collect();
        let mut generate = python();
        generate.current_dir(data).args(&words[1..3]).arg(&generated).args(&words[4..]);
        generate.run().succeeds();
    }
    generated
}

fn native_options(command: &str) -> Vec<String> {
    let options = command.split(' ').skip(4).take_while(|word| !word.starts_with("--"));
    let operators = match command.split_once("-operator") {
        Some((_, "")) => vec!["--operator", "triton.*"],
        Some((_, glob)) => vec!["--operator", glob.trim_matches([' ', '\''])],
        None => Vec::new(),
    };
    options.chain(operators).map(String::from).collect()
}

fn place(row: &CsvRow) -> Place {
    (row["metric_id"].clone(), row["column"].clone())
}

impl Case {
    fn golden(&self, ending: &str) -> Vec<CsvRow> {
        let path = self.data.join("golden").join(format!("{}.{ending}", self.name));
        if path.exists() { read_csv(&path) } else { Vec::new() }
    }

    fn run(&self, verb: &str, more: &[&str]) -> Vec<CsvRow> {
        let mut command = warpwave();
        // The roofline is the same under every normalisation, and has no such option.
        let is_normalised = self.options.first().is_some_and(|first| first == "-n");
        let options = if is_normalised && verb == "roofline" { &[] } else { &self.options[..] };
        command.arg(verb).arg(&self.workload).args(options).args(more);
        command.args(["--format", "csv"]).run().succeeds().csv()
    }

    fn faults(&self, kind: &str) -> BTreeSet<Place> {
        let all = read_csv(&self.data.join("golden/known-upstream-faults.csv"));
        let file = format!("{}.csv", self.name);
        let own = all.iter().filter(|fault| fault["kind"] == kind && fault["file"] == file);
        let mut places = BTreeSet::new();
        for fault in own.filter(|fault| !["unit only", "all", ""].contains(&&*fault["columns"])) {
            for id in fault["metric_ids"].split(' ') {
                places.extend(fault["columns"].split('|').map(|column| (id.into(), column.into())));
            }
        }
        places
    }

    /// The right values of `places`; NaN where there is none.
    fn reference(&self, places: BTreeSet<Place>) -> BTreeMap<Place, f64> {
        if places.is_empty() {
            return BTreeMap::new();
        }
        let lines: String = places.iter().map(|(id, column)| format!("{id},{column}\n")).collect();
        let wanted = tempfile::NamedTempFile::new().unwrap();
        fs::write(&wanted, lines).unwrap();
        let mut script = python();
        script.arg(repository().join("crates/warpwave/tests/metrics/reference.py"));
        script.arg(&self.data).arg(&self.workload).args(&self.options);
        let printed = script.stdin(wanted.reopen().unwrap()).run().succeeds().stdout;
        assert_eq!(printed.lines().count(), places.len());
        places.into_iter().zip(printed.lines().map(|line| line.parse().unwrap())).collect()
    }

    /// The list has what changed when the files were read backwards. The other statistics of those
    /// metrics depend on the order as much, even where the first and the last pass happen to agree.
    fn order_dependent(&self) -> BTreeSet<Place> {
        let mut places: BTreeSet<_> =
            self.golden("order-dependent.csv").iter().map(place).collect();
        let ids: BTreeSet<_> = places.iter().map(|place| place.0.clone()).collect();
        let is_alike =
            |(id, column): &Place| ids.contains(id) && ["Min", "Max"].contains(&&**column);
        places.extend(self.golden("csv").iter().map(place).filter(is_alike));
        places
    }

    fn check_cells(&mut self) {
        // Upstream discards every counter of this capture; the other variant has them.
        if self.name == "vcopy_iteration_multiplexing/MI350/default" {
            self.name = self.name.replace("default", "without_perfmon_yaml");
        }
        let ours = cells(self.run("metrics", &[]));
        let right = self.reference(&self.faults("wrong") | &self.order_dependent());
        let of_bad_input = self.faults("bad input");
        for golden in self.golden("csv") {
            let is_excused = of_bad_input.contains(&place(&golden));
            self.compare(&golden, &ours, &right, is_excused);
        }
    }

    fn check_points(&mut self) {
        let golden = self.golden("roofline-points.csv");
        if golden.is_empty() {
            return;
        }
        let ours = self.run("roofline", &["--view", "metrics"]);
        let of_roofline = self.order_dependent().into_iter().filter(|one| one.0.starts_with("4."));
        let right = self.reference(of_roofline.collect());
        for golden in golden.chunk_by(|a, b| a["kernel_id"] == b["kernel_id"]) {
            let is_own = |row: &&CsvRow| {
                ["kernel_id", "kernel"].iter().all(|key| row[*key] == golden[0][*key])
            };
            let ours = cells(ours.iter().filter(is_own).cloned().collect());
            golden.iter().for_each(|golden| self.compare(golden, &ours, &right, false));
        }
    }

    /// A value that bad input has spoiled may be unavailable, if the cause is stated.
    fn compare(
        &mut self,
        golden: &CsvRow,
        ours: &Cells,
        right: &BTreeMap<Place, f64>,
        is_excused: bool,
    ) {
        let place = place(golden);
        let expected = right.get(&place).filter(|value| value.is_finite()).map(f64::to_string);
        let expected = if right.contains_key(&place) {
            expected.unwrap_or_default()
        } else {
            golden["value"].clone()
        };
        self.compared += usize::from(!golden["value"].is_empty());
        if expected.is_empty() && !right.contains_key(&place) {
            return;
        }
        let agrees = ours.0.get(&place).is_some_and(|ours| {
            let is_explained =
                ours["value"].is_empty() && ours["note"].starts_with("unavailable: ");
            let numbers = ours["value"].parse().ok().zip(expected.parse().ok());
            let is_equal =
                ours["value"] == expected || numbers.is_some_and(|(a, b)| is_close(a, b));
            ours["metric"] == golden["metric"] && (is_equal || (is_excused && is_explained))
        });
        if !agrees {
            let ours = ours.0.get(&place).map(|row| (&row["metric"], &row["value"], &row["note"]));
            self.mismatches.push(format!(
                "{} {place:?} {}: {expected}, not {ours:?}",
                self.name, golden["metric"]
            ));
        }
    }

    fn check_ceilings(&mut self) {
        let golden = self.golden("roofline-ceilings.csv");
        if golden.is_empty() {
            return;
        }
        let ours = self.run("roofline", &["--view", "lines"]);
        for line in &golden {
            let is_own =
                |row: &&CsvRow| ["data_type", "line"].iter().all(|key| row[*key] == line[*key]);
            let expected = if line["data_type"] == "BF16" {
                self.bf16_line(line, &golden)
            } else {
                numbers(line)
            };
            let found = ours.iter().find(is_own).map(numbers);
            if !found.is_some_and(|found| found.iter().zip(expected).all(|(&a, b)| is_close(a, b)))
            {
                self.mismatches
                    .push(format!("{} {line:?}: {expected:?}, not {found:?}", self.name));
            }
        }
    }

    /// Upstream draws these to the peak of FP16.
    fn bf16_line(&self, line: &CsvRow, all: &[CsvRow]) -> [f64; 5] {
        let roofs = &read_csv(&self.workload.join("roofline.csv"))[0];
        let peak: f64 =
            roofs.get("MFMABF16Flops").or(roofs.get("WMMABF16Flops")).unwrap().parse().unwrap();
        let ([own, x0, x1, y0, _], [outermost, ..]) = (numbers(line), numbers(&all[0]));
        match &*line["line"] {
            "matrix_ops" => [peak, x1.min(peak / outermost), x1, peak, peak],
            _ => [own, x0, peak / own, y0, peak],
        }
    }
}

fn numbers(line: &CsvRow) -> [f64; 5] {
    ["peak", "x0", "x1", "y0", "y1"].map(|key| line[key].parse().unwrap())
}

fn is_generated(folder: &str) -> bool {
    folder.starts_with("synthetic")
}

#[test]
fn real_mi300_workloads_match() {
    check(|folder| !is_generated(folder) && folder.contains("MI300"));
}

#[test]
fn other_real_workloads_match() {
    check(|folder| !is_generated(folder) && !folder.contains("MI300"));
}

#[test]
fn generated_mi300_and_mi350_workloads_match() {
    check(|folder| is_generated(folder) && folder.contains("MI3"));
}

#[test]
fn other_generated_workloads_match() {
    check(|folder| is_generated(folder) && !folder.contains("MI3"));
}
