//! The stacks of real Python and C++ programs, and the findings that rest on them.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::support::background::slowness;
use crate::support::cuda::{self, Machine, warpwave_with_gpu};
use crate::support::native::compile;
use crate::support::{BINARY, CsvRow, Run, present_or_skip, python, report_json, repository};
use crate::support::{tools, warpwave};
use crate::{Scene, unwrapped};

const STOPS_THREADS: bool = cfg!(target_arch = "x86_64");

fn program(name: &str) -> PathBuf {
    repository().join("crates/warpwave/tests/record/programs").join(name)
}

/// `FILE:LINE` of the line that ends in this comment.
fn marked(name: &str, comment: &str) -> String {
    let text = std::fs::read_to_string(program(name)).unwrap();
    let is_it =
        |line: &str| ["# ", "// "].iter().any(|it| line.ends_with(&format!("{it}{comment}")));
    format!("{name}:{}", text.lines().position(is_it).unwrap() + 1)
}

impl Scene {
    fn sample(&self, flags: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut record = warpwave_with_gpu();
        record.env("PYTHONPATH", repository().join("crates/warpwave/tests/operators/programs"));
        record.env("PYTHONDONTWRITEBYTECODE", "1").env("CAPTURE", &self.capture);
        record.args(["record", "-q", "-o"]).arg(&self.capture).args(flags).arg("--").arg(program);
        record
    }

    fn sample_python(&self, flags: &[&str], script: &str) -> Command {
        let mut record = self.sample(flags, python().get_program());
        record.arg(program(script));
        record
    }

    fn build(&self, name: &str, flags: &[&str]) -> PathBuf {
        let driver = cuda::app().with_file_name("driver/libcuda.so.1");
        compile(self.folder.path(), "program", &[program(name), driver], flags);
        self.path("program")
    }

    fn stacks(&self, flags: &[&str]) -> Command {
        let mut stacks = warpwave();
        stacks.arg("stacks").arg(&self.capture).args(flags);
        stacks
    }

    fn lines(&self, flags: &[&str]) -> Vec<CsvRow> {
        self.stacks(flags).args(["--format", "csv"]).run().succeeds().csv()
    }

    #[track_caller]
    fn first_finding(&self) -> serde_json::Value {
        report_json(&self.capture)["findings"][0].clone()
    }
}

#[track_caller]
fn check_threads(scene: &Scene) {
    let rows = scene.lines(&[]);
    let row = |comment| {
        let found = rows.iter().find(|row| row["source"] == marked("threads.py", comment));
        found.unwrap_or_else(|| panic!("no line {comment} in {rows:#?}"))
    };
    let has = |comment, column: &str| row(comment)[column] != "0";
    let names = ["computes", "sleeps", "generates", "hogs"].map(|it| row(it)["function"].as_str());
    assert_eq!(names, ["compute", "眠る", "numbers", "hog"]);
    assert!(has("computes", "gil_samples") && !has("computes", "gc_samples"), "{rows:#?}");
    assert!(has("sleeps", "asleep_samples") && has("collects", "gc_samples"), "{rows:#?}");
    let (main, other, worker) = (row("computes"), row("hogs"), row("prepares"));
    assert!(main["thread"] == main["pid"] && worker["thread"] == worker["pid"], "{rows:#?}");
    assert!(other["pid"] == main["pid"] && other["thread"] != main["thread"], "{rows:#?}");
    assert_ne!(worker["pid"], main["pid"]);
}

#[test]
fn every_supported_python_gives_lines_threads_the_gil_collections_and_workers() {
    std::thread::scope(|scope| {
        for environment in
            ["python-3.10", "venv", "pytorch", "python-3.13", "python-3.14", "python-3.15"]
        {
            let Some(python) = present_or_skip(tools().join(environment).join("bin/python")) else {
                continue;
            };
            scope.spawn(|| {
                let scene = Scene::new();
                scene.sample(&[], python).arg(program("threads.py")).run().succeeds();
                check_threads(&scene);
                assert_eq!(
                    (scene.query("select count(*) from processes"), scene.losses()),
                    (vec!["1".into()], vec![])
                );
            });
        }
    });
}

#[test]
fn stacks_survive_a_kill_of_the_program_or_of_warpwave() {
    for victim in ["kill-program", "kill-warpwave"] {
        let scene = Scene::new();
        assert!(!scene.sample_python(&[], "threads.py").arg(victim).run().status.success());
        check_threads(&scene);
        cuda::record(&scene.capture, &["--force"], "launch 1").run().succeeds();
    }
}

#[test]
fn each_cause_on_the_host_comes_first_with_its_line() {
    for rule in ["host-code", "garbage-collection", "gil-contention", "checkpoint"] {
        let scene = Scene::new();
        scene.sample_python(&[], "held_up.py").arg(rule).run().succeeds();
        let first = scene.first_finding();
        assert_eq!(
            [&first["rule"], &first["source"]],
            [rule, &marked("held_up.py", rule)],
            "{first:#}"
        );
    }
}

#[test]
fn a_wait_gets_its_line_and_the_idle_view_leaves_it_out() {
    let (scene, line) = (Scene::new(), marked("held_up.py", "sync-stall"));
    scene.sample_python(&[], "held_up.py").arg("sync-stall").run().succeeds();
    let report = report_json(&scene.capture);
    let stall = report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "sync-stall");
    assert_eq!(stall.unwrap()["source"], line, "{report:#}");
    let samples = |flags| {
        let rows = scene.lines(flags).into_iter().filter(|row| row["source"] == line);
        rows.map(|row| row["samples"].parse::<u64>().unwrap()).sum::<u64>()
    };
    assert!(samples(&[]) > samples(&["--idle"]) + 200);
    let folded = scene.stacks(&["--view", "folded"]).run().succeeds();
    folded.prints(";<module> (held_up.py:").prints(&format!(";sync_stall ({line}) "));
}

#[test]
fn a_native_program_gets_its_line_whether_it_runs_or_sleeps() {
    for flags in [
        &["-g", "-O0"][..],
        &["-g", "-gz", "-O2", "-fno-omit-frame-pointer", "-no-pie"],
        &["-g", "-O2"],
    ] {
        let cases = [(&["sleep"][..], "sleeps"), (&[], "computes")];
        for &(arguments, comment) in &cases[..1 + usize::from(STOPS_THREADS)] {
            let scene = Scene::new();
            scene.sample(&[], scene.build("solver.cpp", flags)).args(arguments).run().succeeds();
            let (first, line) = (scene.first_finding(), marked("solver.cpp", comment));
            assert_eq!(
                [&first["rule"], &first["source"]],
                ["host-code", &line],
                "{flags:?}: {first:#}"
            );
            let folded = scene.stacks(&["--view", "folded"]).run().succeeds().stdout;
            let is_whole =
                |stack: &str| stack.contains(";main (solver.cpp:") && stack.contains(&line);
            assert!(folded.lines().any(is_whole), "{flags:?}: {folded}");
        }
    }
}

#[test]
fn without_lines_a_native_program_gets_its_function_and_the_fix() {
    let scene = Scene::new();
    scene
        .sample(&[], scene.build("solver.cpp", &["-O2"]))
        .args((!STOPS_THREADS).then_some("sleep"))
        .run()
        .succeeds();
    let first = scene.first_finding();
    let says = |key: &str, words| first[key].as_str().unwrap().contains(words);
    assert!(
        first["source"].is_null() && says("evidence", "`assemble`") && says("next_step", "-g"),
        "{first:#}"
    );
}

#[test]
fn a_program_with_many_threads_forks_and_libraries_notices_nothing_in_200_runs() {
    let scene = Scene::new();
    let mut record = scene.sample(&[], "sh");
    let runs = 200 / slowness() as usize;
    let script = format!(r#"seq {runs} | xargs -P 2 -n 1 sh -c '"$0" 100 $1; echo $?' "$0""#);
    record.args(["-c", &script]);
    let printed = record.arg(scene.build("touchy.cpp", &["-g", "-O1"])).run().succeeds().stdout;
    assert_eq!(
        ["0 faults", "5"].map(|it| printed.lines().filter(|line| *line == it).count()),
        [runs; 2],
        "{printed}"
    );
    let stopped = "select count(distinct s.pid) from stack_samples s join stack_frames f \
                   on f.process = s.process and f.id = frame_id \
                   where state = 'running' and parent_id is not null";
    let stopped: u32 = scene.query(stopped)[0].parse().unwrap();
    assert_eq!(stopped > 2, STOPS_THREADS, "{stopped} runs were stopped");
}

#[test]
fn no_stacks_takes_none_and_the_verb_says_how_to_get_them() {
    let scene = Scene::new();
    scene.sample_python(&["--no-stacks"], "held_up.py").arg("checkpoint").run().succeeds();
    assert_eq!(scene.first_finding()["rule"], "idle-gap");
    scene.stacks(&[]).run().exits_with(1).says("--no-stacks");
}

#[test]
fn a_program_that_uses_no_gpu_has_stacks_too() {
    let scene = Scene::new();
    let script = "import time\ndef rest(): time.sleep(1)\nrest()";
    scene.sample(&[], python().get_program()).args(["-c", script]).run().succeeds();
    let rest = scene.lines(&[]).into_iter().find(|row| row["function"] == "rest").unwrap();
    assert_eq!([&rest["source"], &rest["gpu_idle_ns"]], ["<string>:2", ""]);
}

#[test]
fn samples_outside_the_windows_are_not_kept() {
    let scene = Scene::new();
    let script =
        "launch 1; sleep 300; profiler-start; launch 1; sleep 500; profiler-stop; sleep 300";
    scene.record(&["--profiler-api"], script).run().succeeds();
    let inside = "select min(s.end_ns >= w.start_ns and s.start_ns <= w.end_ns) \
                  from stack_samples s, windows w";
    assert_eq!(scene.query(inside), ["1"]);
}

#[test]
fn a_system_that_refuses_is_named_and_the_rest_is_recorded() {
    let scene = Scene::new();
    let mut record = Command::new(scene.build("refusing.cpp", &[]));
    cuda::install(&mut record, Machine::Current).args([BINARY, "record", "-o"]).arg(&scene.capture);
    let outcome =
        record.arg("--").arg(cuda::app()).arg("launch 3; sleep 1000; sync").run().succeeds();
    assert!(
        unwrapped(&outcome.stderr)
            .contains("Host stacks are missing, because the system does not let"),
        "{outcome:?}"
    );
    assert_eq!((scene.kernel_count(), scene.losses()), (3, vec!["no-stacks".into()]));
    assert_eq!(report_json(&scene.capture)["complete"], true);
}

#[test]
fn perfetto_gets_a_flame_chart() {
    let scene = Scene::new();
    scene.sample_python(&[], "held_up.py").arg("checkpoint").run().succeeds();
    let file = scene.path("trace.pftrace");
    warpwave()
        .arg("export")
        .arg(&scene.capture)
        .args(["--to", "pftrace", "-o"])
        .arg(&file)
        .run()
        .succeeds();
    let slices = python()
        .arg(repository().join("crates/warpwave/tests/traces/slices.py"))
        .arg(file)
        .run()
        .succeeds()
        .json();
    let name = format!("write_checkpoint ({})", marked("held_up.py", "checkpoint"));
    let drawn = slices[0]
        .as_array()
        .unwrap()
        .iter()
        .filter(|slice| slice[1] == "stack" && slice[2] == name);
    let drawn_ms =
        drawn.map(|it| it[4].as_u64().unwrap() - it[3].as_u64().unwrap()).sum::<u64>() / 1_000_000;
    let row =
        scene.lines(&[]).into_iter().find(|row| row["function"] == "write_checkpoint").unwrap();
    let sampled_ms: u64 = row["samples"].parse().unwrap();
    assert!((sampled_ms / 2..=sampled_ms * 2).contains(&drawn_ms), "{drawn_ms} for {sampled_ms}");
}
