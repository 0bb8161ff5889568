//! What replacing does and does not do, case by case.

use std::fs;
use std::process::Command;

use crate::contents;
use crate::scene::{Scene, sqlite3};
use crate::support::background::{Background, eventually, signal};
use crate::support::{BINARY, Run};

fn with_runs() -> Scene {
    let scene = Scene::new();
    scene.record("-o long", "upload 64; launch 12; sync");
    scene.record("-o short", "launch 5; sync");
    scene
}

#[test]
fn a_forced_export_leaves_nothing_of_the_earlier_one_and_all_else() {
    let scene = with_runs();
    for format in ["csv", "otf2", "capture"] {
        scene.run(&format!("export short --to {format} -o fresh-{format}")).succeeds();
        scene.run(&format!("export long --to {format} -o {format} --stats")).succeeds();
        if format != "capture" {
            scene.plant(&format!("{format}/plot.csv"));
            scene.plant(&format!("fresh-{format}/plot.csv"));
        }
        scene.run(&format!("export short --to {format} -o {format} --force")).succeeds();
        let names = |folder: &str| {
            let folder = scene.path(folder);
            let paths = contents(&folder).into_keys();
            Vec::from_iter(paths.map(|path| path.strip_prefix(&folder).unwrap().to_owned()))
        };
        assert_eq!(names(format), names(&format!("fresh-{format}")));
    }
    assert_eq!([scene.kernels("csv"), scene.kernels("capture")], [5, 5]);
}

#[test]
fn an_export_that_fails_leaves_not_even_a_folder() {
    let scene = with_runs();
    for format in ["csv", "json", "otf2", "capture"] {
        scene.run(&format!("export typo --to {format} -o a/b/c")).exits_with(1).says("typo");
    }
    scene.run("export long --to json -o a/").exits_with(1).says("name of a file");
    scene.run("export long --to csv -o short/warpwave.json").exits_with(1).says("name of a folder");
    assert_eq!(scene.files("."), ["long", "short"]);
}

#[test]
fn a_table_that_the_user_edited_is_theirs() {
    let scene = with_runs();
    scene.run("export long --to csv -o tables").succeeds();
    let name = scene.files("tables").into_iter().find(|it| it.contains("kernel_trace")).unwrap();
    let path = format!("tables/{name}");
    scene.write(&path, scene.text(&path).replace("KERNEL_DISPATCH", "KERNEL_DISPATCh"));
    let before = contents(&scene.path("tables"));
    scene.run("export short --to csv -o tables --force").exits_with(1).says(&name);
    assert_eq!(contents(&scene.path("tables")), before);
}

#[test]
fn a_page_is_replaced_beside_its_input_and_through_a_link_but_never_replaces_a_trace() {
    let scene = with_runs();
    scene.run("export long --to json -o in/long.json").succeeds();
    std::os::unix::fs::symlink("in/page.html", scene.path("latest")).unwrap();
    scene.write("made-by-mktemp", "");
    for page in ["in/page.html", "in/page.html", "latest", "made-by-mktemp"] {
        scene.run(&format!("report in --html {page} --force")).succeeds();
    }
    assert!(scene.path("latest").is_symlink());
    scene.run("report short --html in/long.json --force").exits_with(1).says("holds a trace");
    assert_eq!(scene.kernels("in"), 12);
}

#[test]
fn a_recording_in_progress_is_not_replaced() {
    let scene = with_runs();
    let server = scene.serve("-o live");
    let second = scene.recording("-o live --force", "print ran").run();
    assert_eq!(second.exits_with(1).says("is being recorded").stdout, "");
    scene.run("export short --to capture -o live --force").exits_with(1).says("is being recorded");
    scene.write("done", "");
    server.finish().succeeds();
    assert_eq!(scene.kernels("live"), 11);
}

#[test]
fn a_recording_is_in_progress_until_its_last_process_has_gone() {
    let scene = Scene::new();
    let script = "spawn; launch 1; sync; touch ready; until never; end; end; wait";
    let recording = Background::start(&mut scene.recording("-o run", script));
    eventually(|| scene.path("ready").exists());
    signal(recording.pid(), libc::SIGKILL);
    eventually(|| fs::read(format!("/proc/{}/cmdline", recording.pid())).unwrap().is_empty());
    let replace = || scene.recording("-o run --force", "launch 6; sync").run();
    replace().exits_with(1).says("is being recorded");
    drop(recording);
    eventually(|| replace().status.success());
    assert_eq!(scene.kernels("run"), 6);
}

#[test]
fn a_script_reaches_no_other_file() {
    let scene = with_runs();
    scene.run("export long --to rocpd -o trace.db").succeeds();
    let run = |script: &str| {
        scene.write("script.sql", script);
        let before = contents(&scene.path("."));
        let mut command = scene.warpwave("rocpd query -i trace.db --script script.sql --query");
        let outcome = command.arg("select count(*) from kernels").run();
        assert_eq!(contents(&scene.path(".")), before, "{script}");
        outcome
    };
    for script in [
        "VACUUM INTO 'backup.db'",
        "vacuum main into 'back' || 'up.db'",
        "attach 'trace.db' as it; drop view it.kernels",
        "attach 'new' || '.db' as it; create table it.t (a)",
        "attach 'file:new.db?mode=rwc' as it; create table it.t (a)",
        "PRAGMA Temp_Store_Directory = '.'",
    ] {
        run(script).exits_with(1).says("cannot reach other files");
    }
    run("drop view kernels; create table kernels as values (1), (2); vacuum")
        .succeeds()
        .prints("2");
    assert_eq!(sqlite3(&scene.path("trace.db"), "select count(*) from kernels"), ["12"]);
}

#[test]
fn a_query_writes_no_file() {
    let scene = with_runs();
    scene.run("export long --to rocpd -o trace.db").succeeds();
    let before = contents(&scene.path("."));
    for words in ["query trace.db", "rocpd query -i trace.db --query"] {
        for sql in ["vacuum into 'a.db'", "attach 'b.db' as b", "select 1; vacuum into 'c.db'"] {
            scene.warpwave(words).arg(sql).run().exits_with(1);
        }
    }
    assert_eq!(contents(&scene.path(".")), before);
}

#[test]
fn a_disk_that_fills_in_the_middle_of_an_otf2_export_gives_a_message() {
    let scene = Scene::new();
    scene.record("-o run", "launch 200000; sync");
    // In blocks of 512 bytes: within the first of the events' chunks, and within the last.
    for blocks in [3000, 9000] {
        let limit = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let mut limited = Command::new("sh");
        limited.args(["-c", &limit, "sh", BINARY, "export", "run", "--to", "otf2", "-o", "it"]);
        let outcome = limited.current_dir(scene.path(".")).run().exits_with(1).says("too large");
        assert!(!outcome.stderr.contains("[OTF2]"), "{}", outcome.stderr);
        assert_eq!(scene.files("."), ["run"]);
    }
}
