//! An interrupt leaves no collection on and no temporary copy.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use journal::control::Request;

use crate::scene::Scene;
use crate::support::background::{Background, eventually, signal};
use crate::support::report_json;

#[test]
fn an_interrupted_window_ends_and_is_kept() {
    let scene = Scene::new();
    let script = "launch 1; touch ready; until done; launch 1; sync; end";
    let server = Background::start(&mut scene.recording("--paused -o live", script));
    eventually(|| scene.path("ready").exists());
    let is_collecting = || Request::latest(&scene.path("live")).is_some_and(Request::collects);
    let attach = format!("rocprofv3 --kernel-trace --attach {}", server.pid());
    for (words, interrupt) in [
        ("start live --duration 1h -o window", libc::SIGINT),
        (&format!("{attach} --attach-duration-msec 9000000"), libc::SIGTERM),
        (&attach, libc::SIGINT),
    ] {
        let window = Background::start(scene.warpwave(words).stdin(Stdio::piped()));
        eventually(is_collecting);
        signal(window.pid(), interrupt);
        eventually(|| !is_collecting());
        assert_eq!(window.finish().status.signal(), Some(interrupt));
    }
    assert_eq!(report_json(scene.path("window"))["complete"], true);
    scene.write("done", "");
    server.finish().succeeds();
}

#[test]
fn an_interrupted_command_leaves_no_temporary_file() {
    let scene = Scene::new();
    scene.record("-o run", "launch 3; sync");
    scene.run("export run --to rocpd -o run.db").succeeds();
    let file = std::fs::File::create(scene.path("run.db.gz")).unwrap();
    let mut packed = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
    packed.write_all(&std::fs::read(scene.path("run.db")).unwrap()).unwrap();
    packed.finish().unwrap();
    std::fs::create_dir(scene.path("tmp")).unwrap();

    let endless =
        "with recursive n(i) as (values (1) union all select i from n) select count(*) from n";
    for interrupt in [libc::SIGINT, libc::SIGTERM] {
        let mut command = scene.warpwave("rocpd query -i run.db.gz run --query");
        let query = Background::start(command.arg(endless).env("TMPDIR", scene.path("tmp")));
        eventually(|| !scene.files("tmp").is_empty());
        signal(query.pid(), interrupt);
        assert_eq!(query.finish().status.signal(), Some(interrupt));
        assert_eq!(scene.files("tmp"), [""; 0]);
    }
}
