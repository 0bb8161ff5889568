use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::machine::*;
use crate::support::{Run, query, read_csv, shared_data, warpwave};

const PROFILE: [&str; 4] = ["rocprof-compute", "profile", "--output-directory", "out"];

const MI210: &str = "node_id=0\ttype=1\nnode_id=2\ttype=2\tname=gfx90a\tvendor_name=AMD\t\
    device_id=29711\tgfx_target_version=90010\tnum_xcc=1\tcu_count=104\tsimd_per_cu=4\t\
    num_shader_banks=8\tsimd_arrays_per_engine=1\twave_front_size=64\tmax_waves_per_cu=32\t\
    workgroup_max_size=1024\tmax_engine_clk_fcompute=1700\n";

/// Profiles a program whose kernels count what those of a real workload did.
fn profile_again(original: &Path, flags: &[&str]) -> Machine {
    let (mut events, mut names) = ("event=object\tid=1\tnode=2\n".to_owned(), BTreeSet::new());
    let kernels = "select dispatch_id, printf('event=symbol\tid=1\tobject=1\tname=%s\tsgpr=%d\tvgpr=%d\tagpr=%d\n\
        event=kernel\tnode=2\tkernel=1\tid=%d\tstart=%d\tend=%d\tgrid_x=%d\tgrid_y=1\tgrid_z=1\t\
        block_x=%d\tblock_y=1\tblock_z=1', name, scalar_registers, registers, accumulator_registers, \
        dispatch_id + 1, start_ns, end_ns, grid_threads_x, block_x) from kernels";
    for kernel in query(original, kernels) {
        let (id, event) = kernel.split_once('|').unwrap();
        events += event;
        for value in
            query(original, &format!("select name, value from counters where dispatch_id = {id}"))
        {
            names.insert(value.split(['[', '|']).next().unwrap().to_owned());
            events += &format!("\t{}", value.replace('|', "="));
        }
        events += "\n";
    }
    let machine =
        Machine::new(LATEST).with_file("DOUBLE_AGENTS", MI210).with_file("EVENTS", &events);
    let machine = machine.with_file("DOUBLE_COUNTERS", &Vec::from_iter(names).join("\n"));
    machine.profile(&[&PROFILE, flags].concat(), "replay EVENTS").run().succeeds();
    machine
}

/// By metric and column.
type Values = BTreeMap<(String, String), f64>;

fn own_metrics(workload: &Path) -> Values {
    let rows =
        warpwave().arg("metrics").arg(workload).args(["--format", "csv"]).run().succeeds().csv();
    let known = rows.into_iter().filter_map(|row| {
        Some(((row["metric_id"].clone(), row["column"].clone()), row["value"].parse().ok()?))
    });
    known.collect()
}

fn upstream_metrics(workload: &Path) -> Values {
    let mut analyze = Command::new(env::var_os("WARPWAVE_ROCPROF_COMPUTE").unwrap());
    analyze.current_dir(workload.parent().unwrap()).args(["analyze", "-p"]).arg(workload);
    analyze.args(["--output-format", "csv", "--output-name", "upstream"]).run().succeeds();
    let rows = read_csv(&workload.with_file_name("upstream/workload_metric.csv")).into_iter();
    rows.filter_map(|row| {
        Some(((row["metric_id"].clone(), row["value_name"].clone()), row["value"].parse().ok()?))
    })
    .collect()
}

#[track_caller]
fn assert_agree(found: &Values, expected: &Values) {
    let differs = |(key, value): &(&(String, String), &f64)| {
        !found.get(*key).is_some_and(|found| (found - *value).abs() <= 1e-4 * value.abs())
    };
    let different: Vec<_> =
        expected.iter().filter(differs).map(|(key, value)| (key, value, found.get(key))).collect();
    assert!(expected.len() > 1000 && different.is_empty(), "of {}: {different:?}", expected.len());
}

#[test]
fn a_profile_of_real_counters_gives_the_metrics_of_the_workload_that_they_came_from() {
    let Some(original) = shared_data("amd-counters/workloads/vcopy/MI200") else { return };
    let machine = profile_again(&original, &["--no-roof"]);
    let mut expected = own_metrics(&original);
    // Those are set against roofs, which are not measured here.
    expected.retain(|(id, _), _| !id.starts_with("4."));
    assert_agree(&own_metrics(&machine.path("out")), &expected);

    let [ours, theirs] = [machine.path("out"), original]
        .map(|folder| read_csv(&folder.join("sysinfo.csv")).remove(0));
    let derived = "gpu_series gpu_model gpu_arch l2_banks total_l2_chan sqc_per_gpu lds_banks_per_cu pipes_per_gpu num_xcd num_memory_channels";
    derived.split(' ').for_each(|column| assert_eq!(ours[column], theirs[column], "{column}"));
}

#[test]
fn the_channels_of_several_dies_make_one_list() {
    let machine = Machine::new(LATEST);
    machine
        .profile(&[&PROFILE[..], &["--no-roof", "-b", "18"]].concat(), "launch 1")
        .run()
        .succeeds();
    // The double counts 10 more than the position, with 16 channels on each of 8 dies.
    let sql = "select count(*) from counters where name = printf('TCC_HIT[%d]', value - 10)";
    assert_eq!(query(machine.path("out"), sql), ["128"]);
}

#[test]
#[ignore = "needs AMD's rocprof-compute 3.8.0, as WARPWAVE_ROCPROF_COMPUTE"]
fn amd_s_own_analyze_reads_what_profile_writes() {
    let Some(original) = shared_data("amd-counters/workloads/vcopy/MI200") else { return };
    let machine = profile_again(&original, &[]);
    let found = upstream_metrics(&machine.path("out"));
    // Upstream takes a duration from one pass and ours is their mean, so both get the same times.
    let copy = machine.path("original/workload");
    fs::create_dir_all(&copy).unwrap();
    for name in ["sysinfo.csv", "profiling_config.yaml"] {
        fs::copy(original.join(name), copy.join(name)).unwrap();
    }
    fs::copy(machine.path("out/roofline.csv"), copy.join("roofline.csv")).unwrap();
    let times = query(&original, "select start_ns, end_ns from kernels order by dispatch_id");
    let mut rows = read_csv(&original.join("pmc_perf.csv"));
    let mut output = csv::Writer::from_path(copy.join("pmc_perf.csv")).unwrap();
    output.write_record(rows[0].keys()).unwrap();
    for row in &mut rows {
        let (start, end) =
            times[row["Dispatch_ID"].parse::<usize>().unwrap()].split_once('|').unwrap();
        row.extend([
            ("Start_Timestamp".into(), start.into()),
            ("End_Timestamp".into(), end.into()),
        ]);
        output.write_record(row.values()).unwrap();
    }
    output.flush().unwrap();
    let expected = upstream_metrics(&copy);
    println!("{} values", expected.len());
    assert_agree(&found, &expected);
}
