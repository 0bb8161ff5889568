use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::machine::*;
use crate::support::{Run, python, read_csv, repository};

fn tally(ids: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    ids.for_each(|id| *counts.entry(id).or_default() += 1);
    counts.into_iter().collect()
}

#[test]
fn six_threads_have_a_stream_each_in_the_csv_the_json_and_the_timeline() {
    let machine = Machine::new(LATEST);
    let script = "repeat 3; upload null; download legacy; end; threads 6; upload own; download own; end; launch 2";
    let words = ["rocprofv3", "--sys-trace", "-o", "out", "-f", "csv", "json", "pftrace"];
    machine.profile(&words, script).run().succeeds();
    let expected: Vec<_> =
        (0..=6).map(|id| (id.to_string(), if id == 0 { 6 } else { 2 })).collect();

    let rows = read_csv(&machine.path("out_memory_copy_trace.csv"));
    assert_eq!(tally(rows.iter().map(|row| row["Stream_Id"].clone())), expected);

    let json: Value =
        serde_json::from_slice(&fs::read(machine.path("out_results.json")).unwrap()).unwrap();
    let process = &json["rocprofiler-sdk-tool"][0];
    let copies = process["buffer_records"]["memory_copy"].as_array().unwrap();
    assert_eq!(tally(copies.iter().map(|copy| copy["stream_id"]["handle"].to_string())), expected);
    for copy in copies {
        let number = |key: &str| copy[key].as_u64().unwrap() as usize;
        assert!(
            number("size") > 0
                && number("thread_id") > 0
                && number("start_timestamp") < number("end_timestamp")
        );
        assert!(copy["correlation_id"]["internal"].as_u64() > Some(0));
        let kind = &process["strings"]["buffer_records"][number("kind")];
        assert_eq!(kind["kind"], "MEMORY_COPY");
        assert!(kind["operations"][number("operation")].as_str().unwrap().contains("HOST"));
    }

    let reader = repository().join("crates/warpwave/tests/traces/slices.py");
    let files =
        python().arg(reader).arg(machine.path("out_results.pftrace")).run().succeeds().json();
    let count = |category: &str| {
        files[0].as_array().unwrap().iter().filter(|slice| slice[1] == category).count()
    };
    assert_eq!((count("kernel_dispatch"), count("memory_copy")), (2, 18));
}

#[test]
fn without_traced_calls_a_kernel_s_and_a_sample_s_correlation_id_is_that_of_its_dispatch() {
    let machine = Machine::new(LATEST);
    let words = "rocprofv3 --kernel-trace -o out -f csv --pc-sampling-beta-enabled \
                 --pc-sampling-method host_trap --pc-sampling-unit time --pc-sampling-interval 1";
    let script = "repeat 2; launch 1; call hipStreamSynchronize; end; graph 1 2";
    machine.profile(&Vec::from_iter(words.split_whitespace()), script).run().succeeds();
    for file in ["out_kernel_trace.csv", "out_pc_sampling_host_trap.csv"] {
        let rows = read_csv(&machine.path(file));
        assert!(rows.iter().all(|row| row["Correlation_Id"] == row["Dispatch_Id"]), "{rows:?}");
        assert_eq!(tally(rows.iter().map(|row| row["Correlation_Id"].clone())).len(), 4);
    }
}

#[test]
fn the_driver_and_further_libraries_are_traced_or_named_as_lacking() {
    let words = "rocprofv3 --kfd-trace --kfd-queue-trace=no --ompt-trace --rocshmem-trace --hipfile-trace -o out -f csv";
    let words = Vec::from_iter(words.split(' '));
    let script = "launch 1; report KFD_PAGE_MIGRATE moved; report KFD_EVENT_UNMAP_FROM_GPU lost; \
                  report KFD_QUEUE evicted; report OMPT parallel; report ROCSHMEM_API put; report HIPFILE_API read";
    let machine = Machine::new(ROCM_10_2);
    machine.profile(&words, script).run().succeeds();
    let rows = |stem: &str| read_csv(&machine.path(format!("out_{stem}_trace.csv")));
    for (stem, name) in [("ompt", "parallel"), ("rocshmem_api", "put"), ("hipfile_api", "read")] {
        assert_eq!(rows(stem)[0]["Function"], name);
    }
    let describe = |row: &crate::support::CsvRow| {
        let [start, end] =
            ["Start", "End"].map(|key| row[&format!("{key}_Timestamp")].parse::<u64>().unwrap());
        format!("{} {} {}", row["Domain"], row["Function"], end - start)
    };
    let mut driver = Vec::from_iter(rows("kfd").iter().map(describe));
    driver.sort();
    assert_eq!(driver, ["KFD_EVENT_UNMAP_FROM_GPU lost 0", "KFD_PAGE_MIGRATE moved 500"]);

    Machine::new(LATEST)
        .profile(&words, script)
        .run()
        .succeeds()
        .says("cannot trace ROCSHMEM_API, HIPFILE_API");
}

#[test]
fn profile_takes_d_for_a_folder_and_the_new_name_of_its_launch_filter() {
    let machine = Machine::new(LATEST);
    let words = "rocprof-compute profile -d there --kernel-iteration-range 2 -b 7.1.0 --no-roof";
    machine.profile(&Vec::from_iter(words.split(' ')), "launch 3").run().succeeds();
    assert_eq!(crate::support::query(machine.path("there"), "select count(*) from kernels"), ["1"]);
}
