//! Every command that reads an input says, once, that it is incomplete.

use capture::{Cause, NoProgress, Severity};

use crate::help;
use crate::scene::Scene;
use crate::support::Outcome;

const MESSAGE: &str = "Gremlins";

#[track_caller]
fn assert_says_so(words: &str, outcome: Outcome) {
    let all = outcome.stdout + &outcome.stderr;
    let told: Vec<_> = all.lines().filter(|line| line.contains(MESSAGE)).collect();
    assert!(matches!(told[..], [line] if line.contains("Incomplete")), "{words}:\n{all}");
}

#[test]
fn every_command_says_once_that_its_input_is_incomplete() {
    let scene = Scene::new();
    scene.record("-o whole --no-roof --counters roof launch_stats", "launch 9; sync");
    let mut capture = formats::open(&scene.path("whole"), &Default::default()).unwrap();
    capture.processes[0].add_loss(Cause::DroppedRecords, Severity::Lost, None, MESSAGE);
    std::fs::create_dir(scene.path("cut")).unwrap();
    capture::storage::write(&capture, &scene.path("cut"), &NoProgress).unwrap();
    scene.run("export cut --to rocpd -o cut.db").succeeds();

    let mut commands = Vec::new();
    for (command, help) in help::commands() {
        if command != "export" && help::arguments(&help).any(|(_, value)| value == "INPUT") {
            commands.extend(["table", "csv"].map(|it| format!("{command} cut --format {it}")));
        }
    }
    assert!(commands.iter().any(|command| command.starts_with("query")));
    let others = [
        "diff whole cut",
        "export cut --to json -o cut.json",
        "rocprof-compute analyze -p cut -b 7",
        "rocpd convert -i cut.db -f csv",
        "rocpd summary -i cut.db",
        "rocpd merge -i cut.db",
        "rocpd query -i cut.db --query VALUES(1)",
        "rocpd query -i cut --query VALUES(1) --start 10%",
    ];
    for words in commands.iter().map(String::as_str).chain(others) {
        assert_says_so(words, scene.run(words));
    }
}
