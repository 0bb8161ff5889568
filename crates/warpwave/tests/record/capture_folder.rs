//! Nothing is overwritten unasked.

use std::fs;

use crate::support::Run;
use crate::support::cuda::{app, warpwave_with_gpu};
use crate::{Scene, kernel_count};

#[test]
fn a_capture_is_replaced_only_by_force() {
    let scene = Scene::recorded(&[], "launch 3; sync");
    let refused = scene.record(&[], "print ran").run().exits_with(1).says("--force");
    assert_eq!((refused.stdout.as_str(), scene.kernel_count()), ("", 3));
    scene.record(&["--force"], "launch 5; sync").run().succeeds();
    assert_eq!(scene.kernel_count(), 5);
}

#[test]
fn other_files_are_never_removed() {
    let scene = Scene::recorded(&[], "launch 3; sync");
    fs::write(scene.capture.join("notes.txt"), "mine").unwrap();
    scene.record(&["--force"], "launch 5").run().exits_with(1).says("notes.txt");
    assert_eq!(scene.kernel_count(), 3);
}

#[test]
fn default_folders_are_numbered() {
    let scene = Scene::new();
    for script in ["launch 1; sync", "launch 2; sync"] {
        let mut command = warpwave_with_gpu();
        command
            .current_dir(&scene.folder)
            .args(["record", "--"])
            .arg(app())
            .arg(script)
            .run()
            .succeeds();
    }
    assert_eq!(["warpwave-1", "warpwave-2"].map(|name| kernel_count(&scene.path(name))), [1, 2]);
}

#[test]
fn a_mistyped_program_makes_no_folder() {
    let scene = Scene::new();
    let mut command = warpwave_with_gpu();
    command.arg("record").arg("-o").arg(&scene.capture).args(["--", "no-such-program"]);
    command.run().exits_with(127).says("no-such-program");
    assert!(!scene.capture.exists());
}
