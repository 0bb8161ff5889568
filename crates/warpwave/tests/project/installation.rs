use std::fs;
use std::process::Command;

use crate::support::{Run, warpwave};

#[test]
fn the_names_of_amds_tools_run_their_front_ends() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        warpwave().args(["setup", "names"]).arg(folder.path()).run().succeeds();
    }
    for name in ["rocprofv3", "rocprofv3-avail", "rocpd", "rocprof-compute"] {
        let help = Command::new(folder.path().join(name)).arg("--help").run().succeeds();
        help.prints(&format!("Usage: {name}"));
    }
}

#[test]
fn an_installed_tool_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rocpd"), "AMD's").unwrap();
    warpwave().args(["setup", "names"]).arg(folder.path()).run().exits_with(1).says("rocpd exists");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn bash_completes_verbs() {
    let script = warpwave().args(["setup", "completions", "bash"]).run().succeeds().stdout;
    let folder = tempfile::tempdir().unwrap();
    let complete = "COMP_WORDS=(warpwave rec); COMP_CWORD=1; _warpwave warpwave rec warpwave";
    fs::write(folder.path().join("script"), format!("{script}\n{complete}; echo $COMPREPLY"))
        .unwrap();
    assert_eq!(Command::new("bash").arg(folder.path().join("script")).run().stdout, "record\n");
}

#[test]
fn each_verb_has_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    warpwave().args(["setup", "man"]).arg(folder.path()).run().succeeds();
    let page = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(page("warpwave.1").contains(r"warpwave\-record(1)"));
    assert!(page("warpwave-record.1").contains(r"\-\-paused"));
}
