//! Recording jobs, with warpwave inside and outside the launcher, against the CUDA doubles.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use tempfile::tempdir;

use crate::generated_job::{column, ranks_csv, stragglers};
use crate::support::cuda::{Machine, app, install, record, warpwave_with_gpu};
use crate::support::{BINARY, Run, query, report_json};

const KERNELS_BY_RANK: &str = "select rank, count(*) from kernels group by 1 order by 1";

/// A shell command for every rank: it notes each run, and rank 2's kernels take 20% longer.
fn program(rank_variable: &str) -> [String; 4] {
    let script = format!(
        r#"echo ran >>runs; exec "$0" "launch 50 gemm $((${rank_variable} == 2 ? 120000 : 100000)); sync""#
    );
    ["sh".into(), "-c".into(), script, app().to_str().unwrap().into()]
}

#[track_caller]
fn assert_four_intact_ranks(capture: &Path) {
    assert_eq!(query(capture, KERNELS_BY_RANK), ["0|50", "1|50", "2|50", "3|50"]);
    let report = report_json(capture);
    assert_eq!(report["complete"], true);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["rule"] == "straggler").expect("a straggler");
    assert!(finding["evidence"].as_str().unwrap().starts_with("Rank 2 "), "{finding}");
    let rows = ranks_csv(capture, &[]).csv();
    assert_eq!((column(&rows, "rank").len(), stragglers(&rows)), (4, vec![2]));
    let runs = std::fs::read_to_string(capture.with_file_name("runs")).unwrap();
    assert_eq!(runs.lines().count(), 4, "no rank runs the program again");
}

#[test]
fn four_ranks_under_mpirun_give_one_capture_that_names_the_slow_one() {
    let launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4"];
    let profiler = [BINARY, "record", "-o", "job", "--"];
    for words in [[launcher, profiler].concat(), [profiler, launcher].concat()] {
        let folder = tempdir().unwrap();
        let mut command = Command::new(words[0]);
        install(&mut command, Machine::Current).current_dir(&folder).args(&words[1..]);
        let outcome = command.args(program("OMPI_COMM_WORLD_RANK")).run().succeeds();
        assert_eq!(outcome.stderr.matches("warpwave ranks job").count(), 1, "{}", outcome.stderr);
        assert_four_intact_ranks(&folder.path().join("job"));
        assert!(!command.run().says("already holds").status.success());
        assert_four_intact_ranks(&folder.path().join("job"));
    }
}

#[test]
fn the_variables_of_srun_and_torchrun_make_one_job_too() {
    for [rank_variable, size_variable] in [["SLURM_PROCID", "SLURM_NTASKS"], ["RANK", "WORLD_SIZE"]]
    {
        let folder = tempdir().unwrap();
        (0..4).into_par_iter().for_each(|rank| {
            let mut command = warpwave_with_gpu();
            command
                .env(rank_variable, rank.to_string())
                .env(size_variable, "4")
                .current_dir(&folder);
            command.args(["record", "--"]).args(program(rank_variable)).run().succeeds();
        });
        assert_four_intact_ranks(&folder.path().join("warpwave-1"));
    }
}

#[test]
fn a_second_job_stays_out_even_where_the_first_left_a_rank_free() {
    let folder = tempdir().unwrap();
    let capture = folder.path().join("job");
    let run = |job: &str, rank: &str, step: &str| {
        let place = [("OMPI_COMM_WORLD_RANK", rank), ("OMPI_COMM_WORLD_SIZE", "3")];
        // Under Slurm, mpirun's ranks are in different steps.
        let names = [("PMIX_NAMESPACE", job), ("SLURM_JOB_ID", "5"), ("SLURM_STEP_ID", step)];
        record(&capture, &[], "launch 3; sync").envs(place).envs(names).run()
    };
    run("first", "0", "").succeeds();
    run("first", "1", "0").succeeds();
    run("second", "2", "0").exits_with(1).says("another job");
    assert_eq!(query(&capture, KERNELS_BY_RANK), ["0|3", "1|3"]);
    ranks_csv(&capture, &[]).says("no kernels of rank 2.");
}

#[test]
fn equal_pids_on_two_hosts_do_not_collide_and_a_second_run_gets_its_own_folder() {
    let mut isolated = Command::new("unshare");
    let flags = ["--map-root-user", "--uts", "--pid", "--fork", "--mount-proc"];
    if !isolated.args(flags).arg("true").run().status.success() {
        // Without namespaces, at least the folders are checked.
        let folder = tempdir().unwrap();
        let make = |host| journal::create_process_folder(folder.path(), host, 7).unwrap();
        let made = std::collections::BTreeSet::from(["a", "b", "a"].map(make));
        return assert_eq!(made.len(), 3);
    }
    let folder = tempdir().unwrap();
    for kernels in [5, 7] {
        (0..6).into_par_iter().for_each(|rank| {
            let mut command = Command::new("unshare");
            install(&mut command, Machine::Current).current_dir(&folder).args(flags);
            command.env("RANK", rank.to_string()).env("WORLD_SIZE", "6");
            command.args(["sh", "-c", r#"hostname "$0" && "$@""#, &format!("host{}", rank / 3)]);
            command
                .args([BINARY, "record", "--"])
                .arg(app())
                .arg(format!("launch {kernels}; sync"));
            command.run().succeeds();
        });
    }
    let sql = "select count(distinct pid) < 4, count(distinct host), count(distinct rank), count(*) from kernels";
    assert_eq!(query(folder.path().join("warpwave-1"), sql), ["1|2|6|30"]);
    assert_eq!(query(folder.path().join("warpwave-2"), sql), ["1|2|6|42"]);
}
