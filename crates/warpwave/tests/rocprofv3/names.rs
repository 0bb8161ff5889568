//! Where the files go, for one process and for many.

use std::process::Stdio;

use crate::scene::Scene;
use crate::support::{Run, query};

#[test]
fn keys_in_the_folder_and_prefix_are_filled_in() {
    let scene = Scene::new();
    let flags = "--kernel-trace -d %tag%-{job}/%env{CASE}% -o sub/%arg2%_%arg3%-%r.%size%_%q{INNER}_%launch_date%_%other%";
    let mut command = scene.rocprofv3(flags, "touch pid; launch 1");
    command.arg("../x y").envs([
        ("SLURM_JOB_ID", "77"),
        ("CASE", "/a/b"),
        ("INNER", "%pid%"),
        ("ROCPROF_DATE_FORMAT", "C%C"),
    ]);
    command.envs([("OMPI_COMM_WORLD_RANK", "2"), ("OMPI_COMM_WORLD_SIZE", "4")]).run().succeeds();
    let expected = format!("x_y_2.4_{}_C20_%other%_results.db", scene.text("pid"));
    assert_eq!(scene.files("app-77/a_b/sub"), [expected]);
}

#[test]
fn the_environment_gives_defaults_and_adds_formats() {
    let scene = Scene::new();
    let variables = [
        ("ROCPROF_OUTPUT_PATH", "there"),
        ("ROCPROF_OUTPUT_FILE_NAME", "run"),
        ("ROCPROF_OUTPUT_FORMAT", "JSON"),
    ];
    scene.rocprofv3("--kernel-trace", "launch 1").envs(variables).run().succeeds();
    assert_eq!(scene.files("there"), ["run_results.db", "run_results.json"]);
}

#[test]
fn a_second_run_takes_the_names_and_keeps_the_first_aside() {
    let scene = Scene::new();
    scene.profile("--kernel-trace -d runs -o out", "launch 1");
    scene.profile("--kernel-trace -d runs -o out", "launch 2").says(".earlier-1");
    assert_eq!(query(scene.path("runs"), "select count(*) from kernels"), ["2"]);
    assert_eq!(query(scene.path("runs/.earlier-1"), "select count(*) from kernels"), ["1"]);
}

#[test]
fn children_that_share_a_prefix_do_not_overwrite_each_other() {
    let scene = Scene::new();
    scene
        .profile(
            "--kernel-trace -o out -f csv",
            "spawn; launch 10; end; spawn; launch 20; end; wait",
        )
        .says("%pid%");
    assert_eq!(
        query(scene.path("."), "select count(*) from kernels group by process order by 1"),
        ["10", "20"]
    );
}

#[test]
fn only_selected_ranks_write_and_each_keeps_its_files() {
    let scene = Scene::new();
    let flags = "--kernel-trace -d job -o out --profile-mpi-ranks 0-1,3 --process-sync \
                 --mpi-world-rank-variable ME --mpi-world-size-variable ALL";
    let start = |rank: u32| {
        let mut command =
            scene.rocprofv3(flags, &format!("touch up-{rank}; launch {}; until go; end", rank + 1));
        command.env("ME", rank.to_string()).env("ALL", "4").stderr(Stdio::null()).spawn().unwrap()
    };
    let mut ranks: Vec<_> = (0..4).map(start).collect();
    while !(0..4).all(|rank| scene.path(&format!("up-{rank}")).exists()) {
        assert!(ranks.iter_mut().all(|rank| rank.try_wait().unwrap().is_none()));
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    scene.write("go", "");
    assert!(ranks.iter_mut().all(|rank| rank.wait().unwrap().success()));
    assert_eq!(scene.files("job").len(), 3);
    assert_eq!(
        query(scene.path("job"), "select rank, count(*) from kernels group by 1"),
        ["0|1", "1|2", "3|4"]
    );
}

#[test]
fn a_recording_whose_files_cannot_be_written_is_kept() {
    let scene = Scene::new();
    scene
        .rocprofv3("--kernel-trace -o %tag%/out", "launch 5; touch app")
        .run()
        .exits_with(1)
        .says("is kept in");
    assert_eq!(query(scene.path("."), "select count(*) from kernels"), ["5"]);
}

#[test]
fn files_of_an_earlier_run_that_stay_under_the_prefix_are_named() {
    let scene = Scene::new();
    let first = scene.profile("--kernel-trace --hip-trace -o out -f csv json", "launch 1");
    assert!(!first.stderr.contains("earlier"), "{}", first.stderr);
    scene
        .profile("--kernel-trace -o out -f csv", "launch 2")
        .says("an earlier run left out_results.json, out_hip_api_trace.csv, which");
}
