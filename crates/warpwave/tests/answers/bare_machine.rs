//! A machine with the binary, the C library and nothing else.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::faults::recorded;
use crate::support::{BINARY, Run, warpwave};

const C_LIBRARY: [&str; 7] =
    ["ld-linux", "libc.", "libm.", "libgcc_s.", "libdl.", "libpthread.", "librt."];

#[test]
fn a_full_report_needs_no_python_network_or_gpu() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = folder.path();
    let linked = Command::new("ldd").arg(BINARY).run().succeeds().stdout;
    for library in linked.split_whitespace().filter_map(|word| word.strip_prefix('/')) {
        let name = library.rsplit('/').next().unwrap();
        assert!(C_LIBRARY.iter().any(|start| name.starts_with(start)), "{linked}");
        fs::create_dir_all(root.join(library).parent().unwrap()).unwrap();
        fs::copy(Path::new("/").join(library), root.join(library)).unwrap();
    }
    fs::hard_link(BINARY, root.join("warpwave")).unwrap();
    Command::new("cp").arg("-r").arg(recorded("kernels")).arg(root).run().succeeds();

    let flags = ["--map-root-user", "--net"];
    let mut bare = Command::new("/usr/bin/unshare");
    if Command::new("unshare").args(flags).arg("true").run().status.success() {
        bare.args(flags).arg("--root").arg(root).arg("/warpwave");
    } else {
        // Without namespaces, at least no other program can be found.
        bare = Command::new(BINARY);
    }
    bare.current_dir(root).env_clear().env("PATH", "/nowhere");
    let found = bare.args(["report", "kernels", "--html", "page.html"]).run().succeeds();
    let mut usual = warpwave();
    usual.current_dir(root).env_clear().args(["report", "kernels"]);
    assert_eq!(found.prints("register_spill_planted").stdout, usual.run().succeeds().stdout);
    assert!(fs::read_to_string(root.join("page.html")).unwrap().starts_with("<!doctype html>"));
}
