//! What real versions of Kineto write that is no valid JSON, or not as documented.

use tempfile::tempdir;

use crate::kineto::{event, kernel, trace};
use crate::save;
use crate::support::{query, report_json};

const LOSSES: &str = "select cause from losses order by 1";

#[test]
fn decimal_commas_spoil_no_event() {
    let folder = tempdir().unwrap();
    let arguments =
        r#""warps per SM": 0,25, "grid": [2,3,1], "block": [8,1,1], "occupancy": 1,5e-05"#;
    let events =
        [event("kernel", "a", "1", "2", arguments), event("kernel", "b", "5", "3", arguments)];
    let path = save(folder.path(), "trace.json", trace(&events));
    let sql = "select name, duration_ns, grid_threads_x, grid_threads_y from kernels";
    assert_eq!(query(&path, sql), ["a|2000|16|3", "b|3000|16|3"]);
    assert!(query(&path, LOSSES).is_empty());
}

#[test]
fn a_spoiled_last_event_is_no_cut_and_hides_nothing_after_it() {
    let folder = tempdir().unwrap();
    let text = trace(&[kernel("a", "1"), kernel(r#"say "hi""#, "5")]);
    let text = text.replace("]}", r#"], "baseTimeNanoseconds": 7}"#);
    let path = save(folder.path(), "trace.json", text);
    assert_eq!(query(&path, "select name, start_ns from kernels"), ["a|1007"]);
    assert_eq!(query(&path, LOSSES), ["unparsed-records"]);
}

#[test]
fn bare_quotes_beside_the_events_spoil_nothing() {
    let folder = tempdir().unwrap();
    let (clean, base) = (trace(&[kernel("a", "1")]), r#""baseTimeNanoseconds": 7"#);
    for slip in [r#""INFO": ["got "id": 3, "x": {}"]"#, r#""traceName": "C:\Users\a "b".json""#] {
        for text in [
            clean.replace("]}", &format!("], {slip}, {base}}}")),
            clean.replace("]}", &format!("], {base}, {slip}}}")),
            clean.replacen('{', &format!("{{{slip}, {base}, "), 1),
        ] {
            let path = save(folder.path(), "trace.json", &text);
            assert_eq!(query(&path, "select start_ns from kernels"), ["1007"], "{text}");
            assert_eq!(report_json(&path)["complete"], true, "{text}");
        }
    }
    let full = clean.replace("]}", r#"], "INFO": ["a "b"", "GPU stopped early? = 1"]}"#);
    assert_eq!(report_json(save(folder.path(), "full.json", full))["complete"], false);
}

#[test]
fn a_copy_may_state_its_kind_in_its_arguments() {
    let folder = tempdir().unwrap();
    let arguments = r#""copy kind": "DtoH", "src kind": "device", "dst kind": "pinned""#;
    let text = trace(&[event("gpu_memcpy", "Memcpy", "1", "2", arguments)]);
    let sql = "select direction, source_memory, destination_memory from copies";
    assert_eq!(
        query(save(folder.path(), "trace.json", text), sql),
        ["device_to_host|device|pinned"]
    );
}

#[test]
fn the_zeros_of_a_cooperative_launch_are_no_grid() {
    let folder = tempdir().unwrap();
    let call = r#""correlation": 1, "grid": [0, 0, 0], "block": [64, 0, 0]"#;
    for (own, threads) in [(r#", "grid": [110, 1, 1], "block": [64, 1, 1]"#, "7040"), ("", "")] {
        let text = trace(&[
            event("cuda_runtime", "hipLaunchCooperativeKernel", "1", "2", call),
            event("kernel", "k", "9", "2", &format!(r#""correlation": 1{own}"#)),
        ]);
        let path = save(folder.path(), "trace.json", text);
        assert_eq!(query(path, "select grid_threads_x from kernels"), [threads]);
    }
}
