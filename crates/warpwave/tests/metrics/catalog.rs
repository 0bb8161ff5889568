//! What the built-in catalogs list, and the passes that they need.

use std::collections::{BTreeMap, BTreeSet};

use crate::fixture::{SYSINFO, Workload, amd_data, read_csv, rocprof_compute};
use crate::support::{CsvRow, Run, warpwave};

const ARCHITECTURES: [&str; 9] =
    ["gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950", "gfx1150", "gfx1151", "gfx1152"];

fn list(architecture: &str, options: &[&str]) -> Vec<CsvRow> {
    warpwave().args(["list", architecture, "--format", "csv"]).args(options).run().succeeds().csv()
}

fn is_for(architecture: &str, row: &CsvRow) -> bool {
    row["architectures"].split(' ').any(|own| own == architecture)
}

#[test]
fn gfx1153_has_the_metrics_of_its_family() {
    assert_eq!(list("gfx1153", &[]), list("gfx1151", &[]));
}

#[test]
fn ids_may_have_leading_zeros_and_spaces() {
    let table = list("gfx942", &["-b", "4.2"]);
    assert_eq!(table[0]["metric_id"], "4.2.0");
    for id in ["4.02", "04.2", " 4.2 "] {
        assert_eq!(list("gfx942", &["-b", id]), table);
    }
    for id in ["4.2.0.1", "4.x", "abc", ".", "", "77"] {
        warpwave().args(["list", "gfx942", "-b", id]).run().exits_with(2).says(&format!("{id:?}"));
    }
}

#[test]
fn metrics_and_blocks_are_listed_without_a_workload() {
    let listed = rocprof_compute().args(["--list-metrics", "gfx90a"]).run().succeeds();
    listed
        .prints("\n6 -> Workgroup Manager (SPI)\n")
        .prints("\t5.2 -> Command processor packet processor (CPC)\n");
    for architecture in metrics::architectures() {
        let is_amd = architecture.starts_with("gfx");
        let name = if is_amd { "System Speed-of-Light" } else { "Speed of Light" };
        let blocks = rocprof_compute().args(["--list-blocks", &architecture]).run().succeeds();
        blocks
            .prints("INDEX    BLOCK ALIAS      BLOCK NAME\n")
            .prints(&format!("2        sol              {name}\n"));
    }
    rocprof_compute().args(["--list-blocks", "gfx1"]).run().exits_with(1).says("gfx942");
    warpwave().arg("list").run().succeeds().prints("gfx1152");
}

#[test]
fn each_architecture_has_the_metrics_that_have_a_formula_there() {
    let Some(data) = amd_data("") else { return };
    let (formulas, blocks) =
        (read_csv(&data.join("metric-formulas.csv")), read_csv(&data.join("blocks.csv")));
    for architecture in ARCHITECTURES {
        let name = |row: &CsvRow| {
            let name = if row["metric_id"].ends_with('N') { "" } else { &row["metric"] };
            format!("{} {name}", row["metric_id"])
        };
        let has_formula = |row: &&CsvRow| {
            !["None", ""].contains(&&*row["formula"]) && !row["column"].starts_with("Peak")
        };
        let expected: BTreeSet<_> = formulas
            .iter()
            .filter(|row| is_for(architecture, row))
            .filter(has_formula)
            .map(name)
            .collect();
        let found = list(architecture, &[])
            .iter()
            .map(name)
            .filter(|name| !name.starts_with("40."))
            .collect();
        assert_eq!(&expected ^ &found, BTreeSet::new(), "{architecture}");
        let own = list(architecture, &["--view", "blocks"]);
        for block in blocks.iter().filter(|row| is_for(architecture, row)) {
            let is_it = |own: &CsvRow| {
                (&own["id"], &own["alias"], &own["name"])
                    == (&block["index"], &block["alias"], &block["name"])
            };
            assert!(own.iter().any(is_it), "{architecture} {block:?}");
        }
    }
}

#[test]
fn matrix_metrics_are_named_after_the_hardware() {
    for (architecture, count) in
        [("gfx90a", 1..99), ("gfx942", 1..99), ("gfx950", 1..99), ("gfx1151", 0..1)]
    {
        let names: String = list(architecture, &[]).iter().map(|row| &*row["metric"]).collect();
        assert!(count.contains(&names.matches("MFMA").count()), "{architecture}");
    }
    let workload = Workload::of_passes(&[&[("A", 64, 9, "SQ_WAVES=1")]])
        .with("sysinfo.csv", SYSINFO.replace("gfx942", "gfx1151"))
        .with("roofline.csv", "device,WMMAF16Flops\n0,20000\n");
    let roofs = workload.run("roofline", &["--view", "roofs", "--format", "csv"]).succeeds();
    roofs.prints("FP16 matrix,matrix,20000.0,GFLOP/s,WMMAF16Flops");
}

#[test]
fn sets_have_upstreams_metrics() {
    let Some(path) = amd_data("metric-sets.csv") else { return };
    let sets = read_csv(&path);
    for sets in sets.chunk_by(|a, b| a["architecture"] == b["architecture"]) {
        let architecture = sets[0]["architecture"].replace("115x", "1151");
        let own = list(&architecture, &["--view", "sets"]);
        let ids = |row: &CsvRow| list(&architecture, &["-b", &row["metric_ids"].replace(' ', ",")]);
        for set in sets {
            let found = own.iter().find(|own| own["set"] == set["set"]).unwrap();
            assert!(
                found["metric_ids"] == set["metric_ids"] || ids(found) == ids(set),
                "{set:?} {found:?}"
            );
        }
    }
}

#[test]
fn plans_need_no_more_passes_than_upstreams_and_fit_the_slots() {
    let Some(data) = amd_data("") else { return };
    let mut most = BTreeMap::<_, BTreeSet<String>>::new();
    for row in read_csv(&data.join("golden/pass-plans.csv")) {
        most.entry((row["architecture"].clone(), row["selection"].clone()))
            .or_default()
            .insert(row["pass"].clone());
    }
    let gpus = read_csv(&data.join("gpu-specs.csv"));
    for ((architecture, selection), upstream) in most {
        let block = selection.replace("--roof-only", "4");
        let blocks: Vec<_> = block
            .split(' ')
            .next_back()
            .filter(|last| !last.is_empty())
            .into_iter()
            .flat_map(|last| ["-b", last])
            .collect();
        let passes = list(&architecture, &[&["--view", "passes"], &blocks[..]].concat());
        assert!(passes.len() <= upstream.len(), "{architecture} {selection}: {}", passes.len());
        let planned: BTreeSet<&str> =
            passes.iter().flat_map(|pass| pass["counters"].split(' ')).collect();
        let needed = list(&architecture, &[&["--view", "counters"], &blocks[..]].concat());
        assert_eq!(planned, needed.iter().map(|row| &*row["counter"]).collect());
        let gpu = gpus.iter().find(|gpu| gpu["architecture"] == architecture).unwrap();
        passes.iter().for_each(|pass| assert_fits(&pass["counters"], gpu));
    }
}

fn assert_fits(counters: &str, gpu: &CsvRow) {
    let mut used = BTreeMap::<_, u32>::new();
    for counter in counters.split(' ') {
        let block = counter.split('_').next().unwrap();
        let block = if ["SQC", "SP"].contains(&block) { "SQ" } else { block };
        *used.entry(block).or_default() += if counter.ends_with("_ACCUM") { 2 } else { 1 };
    }
    assert!(counters.matches("_ACCUM").count() <= 1, "{counters}");
    for (block, used) in used {
        assert!(used <= gpu[&format!("slots_{block}")].parse().unwrap(), "{block} in {counters}");
    }
}

#[test]
fn the_parts_of_a_difference_are_planned_into_one_pass() {
    let passes = list("gfx942", &["--view", "passes"]);
    let together = |names: [&str; 2]| {
        passes.iter().any(|pass| {
            names.iter().all(|name| pass["counters"].split(' ').any(|own| own == *name))
        })
    };
    assert!(together(["TCC_EA0_RDREQ_sum", "TCC_EA0_RDREQ_DRAM_sum"]));
    assert!(together(["TCC_HIT_sum", "TCC_MISS_sum"]));
}
