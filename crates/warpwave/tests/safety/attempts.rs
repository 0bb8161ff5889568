//! A job that torchrun restarts.

use crate::scene::Scene;
use crate::support::cuda::app;
use crate::support::{Outcome, Run, query};

const KERNELS_BY_RANK: &str = "select rank, count(*) from kernels group by 1 order by 1";

fn rank(scene: &Scene, flags: &str, [job, restarts, rank, size]: [u32; 4]) -> Outcome {
    let script = format!("launch {}; sync; print ran", 10 * restarts + rank + 1);
    let variables = [
        ("TORCHELASTIC_RUN_ID", job),
        ("TORCHELASTIC_RESTART_COUNT", restarts),
        ("MASTER_PORT", 29500 + restarts),
        ("RANK", rank),
        ("WORLD_SIZE", size),
    ];
    scene.recording(flags, &script).envs(variables.map(|it| (it.0, it.1.to_string()))).run()
}

#[test]
fn each_restart_runs_and_is_a_capture_of_its_own() {
    for (flags, folder) in [("-o job", "job"), ("", "warpwave-1")] {
        let scene = Scene::new();
        for (restarts, own) in [(0, 0), (0, 1), (1, 1), (1, 0), (2, 0), (2, 1)] {
            rank(&scene, flags, [7, restarts, own, 2]).succeeds().prints("ran");
        }
        let kernels = |inner: &str| query(scene.path(folder).join(inner), KERNELS_BY_RANK);
        assert_eq!(kernels(""), ["0|1", "1|2"]);
        assert_eq!(kernels("attempt-2"), ["0|11", "1|12"]);
        assert_eq!(kernels("attempt-3"), ["0|21", "1|22"]);
        for verb in ["report", "ranks", "query"] {
            scene.run(&format!("{verb} {folder}")).says(&format!("{folder}/attempt-3 its last"));
        }
    }
}

#[test]
fn the_restart_of_another_job_stays_out() {
    let scene = Scene::new();
    rank(&scene, "-o job", [71, 0, 0, 3]).succeeds();
    rank(&scene, "-o job", [7, 1, 0, 3]).exits_with(1).says("another job");
}

#[test]
fn a_job_of_one_rank_keeps_its_first_attempt_until_the_next_job_replaces_both() {
    let scene = Scene::new();
    for restarts in [0, 1] {
        rank(&scene, "-o job --force", [4, restarts, 0, 1]).succeeds();
    }
    assert_eq!([scene.kernels("job"), scene.kernels("job/attempt-2")], [1, 11]);
    rank(&scene, "-o job --force", [5, 0, 0, 1]).succeeds();
    assert!(!scene.path("job/attempt-2").exists());
}

#[test]
fn attempts_are_parted_when_the_launcher_runs_under_warpwave() {
    let scene = Scene::new();
    let launcher = r#"export WORLD_SIZE=2; for n in 0 1; do for r in 0 1; do
        TORCHELASTIC_RESTART_COUNT=$n RANK=$r "$0" "launch $((3 + n)); sync"; done; done"#;
    let mut command = scene.warpwave("record -o job -- sh -c");
    command.arg(launcher).arg(app()).run().succeeds().says("job/attempt-2 its last");
    assert_eq!(query(scene.path("job"), KERNELS_BY_RANK), ["0|3", "1|3"]);
    assert_eq!(query(scene.path("job/attempt-2"), KERNELS_BY_RANK), ["0|4", "1|4"]);
}
