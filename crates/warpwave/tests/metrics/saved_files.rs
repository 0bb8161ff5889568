//! Workloads that went through a spreadsheet, Windows or a broken copy.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::fixture::{Cells, SYSINFO, Workload, long_file};

const WIDE: &str = "\
Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp,TCC_HIT_sum,TCC_MISS_sum
0,0,k,1001,2003,30,10
1,0,k,3005,3507,12.5,1500
";

fn hit_rates(file: &str, sysinfo: &str) -> Cells {
    Workload::new()
        .with("pmc_perf.csv", file)
        .with("sysinfo.csv", sysinfo)
        .cells(&["-b", "0", "2.1.20", "2.1.0"])
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let long = long_file(&[
        ("k", 64, 70, "TCC_HIT_sum=30 TCC_MISS_sum=10"),
        ("k", 64, 90, "TCC_HIT_sum=12.5 TCC_MISS_sum=15"),
    ]);
    let changes: [fn(&str) -> String; 9] = [
        |file| file.replace('\n', "\r\n"),
        |file| format!("\u{feff}{file}"),
        |file| file.replace(',', ";").replace('.', ","),
        |file| file.replace(',', "\t"),
        |file| format!("Counters of run 3\n\n{file}"),
        |file| file.replace('\n', "\n,,,\n"),
        |file| file.trim_end().to_owned(),
        |file| file.replace("TCC_HIT_sum,TCC_MISS_sum", "Tcc Hit Sum,TCC MISS sum"),
        |file| {
            file.split_once('\n')
                .map(|(header, rows)| format!("{}\n{rows}", header.to_uppercase()))
                .unwrap()
        },
    ];
    for file in [WIDE, &long] {
        let clean = hit_rates(file, SYSINFO);
        assert!(clean.value("2.1.20", "Avg").is_some());
        for change in changes {
            assert_eq!(hit_rates(&change(file), &change(SYSINFO)), clean, "{}", change(file));
        }
    }
    let mut lines: Vec<&str> = long.lines().collect();
    lines[1..].sort_by_key(|line| line.rsplit(',').nth(1));
    assert_eq!(hit_rates(&lines.join("\n"), SYSINFO), hit_rates(&long, SYSINFO));
}

#[test]
fn a_spoiled_number_is_named() {
    for (spoiled, cause) in [
        ("\"1,500\"", "TCC_MISS_sum is \"1,500\""),
        ("1,500", "do not fit the header"),
        ("many", "not a number"),
    ] {
        let workload = Workload::new().with("pmc_perf.csv", WIDE.replace("1500", spoiled));
        workload.run("metrics", &[]).exits_with(1).says("pmc_perf.csv: line 3").says(cause);
    }
}

#[test]
fn a_point_among_semicolons_is_not_guessed_at() {
    let sysinfo = SYSINFO.replace(',', ";").replace("2100", "2.100").replace('\n', "\r\n");
    let workload = Workload::new().with("pmc_perf.csv", WIDE).with("sysinfo.csv", sysinfo);
    workload.run("metrics", &[]).exits_with(1).says("line 2: max_sclk is \"2.100\"");
}

#[test]
fn rounded_timestamps_give_no_duration() {
    let workload = Workload::new().with(
        "pmc_perf.csv",
        WIDE.replace("1001,2003", "8.1097E+14,8.1098E+14")
            .replace("3005,3507", "8.1098E+14,8.1098E+14"),
    );
    let outcome =
        workload.run("metrics", &["--format", "csv"]).succeeds().says("A spreadsheet has rounded");
    let all = crate::fixture::cells(outcome.csv());
    assert_eq!((all.value("k", "Sum(ns)"), all.value("7.2.0", "Avg")), (None, None));
    assert!(all.value("2.1.20", "Avg").is_some());
    let report = workload.run("report", &[]).prints("for an unknown time").stdout;
    assert!(!report.contains("0 ns") && !report.contains("0.0%"), "{report}");
}

#[test]
fn a_file_that_was_cut_is_read_up_to_there_and_said_to_be() {
    let workload = Workload::new().with("pmc_perf.csv", &WIDE[..WIDE.len() - 12]);
    let outcome =
        workload.run("metrics", &["--format", "csv"]).succeeds().says("ends in the middle");
    assert_eq!(crate::fixture::cells(outcome.csv()).value("2.1.20", "Avg"), Some(75.0));
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_never_causes_a_panic(
        is_long: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[,\"\n\r.eE0-9-]{0,3}|9{20}"), 1..4),
    ) {
        let mut file = if is_long { long_file(&[("k", 64, 7, "SQ_A=1 SQ_B=2"); 2]) } else { WIDE.into() };
        for (place, text) in edits {
            let at = place.index(file.len());
            file.replace_range(at..=at, &text);
        }
        let outcome = Workload::new().with("pmc_perf.csv", &file).run("metrics", &["-b", "0", "7", "counters"]);
        prop_assert!(matches!(outcome.status.code(), Some(0 | 1)), "{}", outcome.stderr);
    }
}
