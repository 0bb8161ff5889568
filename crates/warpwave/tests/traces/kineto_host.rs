//! What a PyTorch trace says of the host, beyond the operators that launch kernels.

use tempfile::tempdir;

use crate::kineto::{event, kernel, trace};
use crate::save;
use crate::support::query;

const CALLS: &str = "select o.name, c.duration_ns, o.file, o.line from operator_calls c \
                     join operators o on o.id = c.operator_id order by c.start_ns";

#[test]
fn long_spans_that_launch_nothing_are_kept() {
    let folder = tempdir().unwrap();
    let events = [
        event("cpu_op", "enumerate(DataLoader)#Iter.__next__", "10", "3000", ""),
        event("cpu_op", "aten::stack", "20", "40", ""),
        event("python_function", "train.py(31): checkpoint", "4000", "900", ""),
        event("python_function", "torch/serialization.py(12): save", "4010", "800", ""),
        event("python_function", "torch/serialization.py(90): _save", "4020", "700", ""),
        kernel("k", "5000"),
    ];
    assert_eq!(
        query(save(folder.path(), "trace.json", trace(&events)), CALLS),
        [
            "enumerate(DataLoader)#Iter.__next__|3000000||0",
            "checkpoint|900000|train.py|31",
            "torch.save|800000|train.py|31"
        ]
    );
}

#[test]
fn calls_that_wait_have_their_operator_and_line() {
    let folder = tempdir().unwrap();
    let events = [
        event("python_function", "loop.py(8): step", "1", "90", ""),
        event("cpu_op", "aten::item", "10", "30", ""),
        event("cuda_runtime", "cudaStreamSynchronize", "12", "20", r#""correlation": 4"#),
        event("cpu_op", "aten::copy_", "50", "30", ""),
        event("cuda_runtime", "hipMemcpyWithStream", "52", "20", r#""correlation": 5"#),
        event("cuda_runtime", "cudaGetDevice", "75", "1", r#""correlation": 6"#),
    ];
    let sql = "select a.correlation_id, o.name, o.file, o.line from attributions a \
               join operators o on o.id = a.operator_id order by 1";
    assert_eq!(
        query(save(folder.path(), "trace.json", trace(&events)), sql),
        ["4|aten::item|loop.py|8", "5|aten::copy_|loop.py|8"]
    );
}

#[test]
fn the_profilers_overhead_and_its_recorded_period_are_kept() {
    let folder = tempdir().unwrap();
    let events = [
        event("Trace", "PyTorch Profiler (0)", "5", "900", ""),
        event("overhead", "Activity Buffer Request", "100", "300", ""),
        event("overhead", "Lazy Function Loading", "500", "30", ""),
        kernel("k", "910"),
    ];
    let path = save(folder.path(), "trace.json", trace(&events));
    assert_eq!(
        query(&path, "select name, domain from markers"),
        ["Activity Buffer Request|profiler", "Lazy Function Loading|driver"]
    );
    assert_eq!(query(&path, "select start_ns, end_ns from windows"), ["5000|912000"]);
}

#[test]
fn an_autograd_node_finds_its_operator_among_threads_that_count_alike() {
    let folder = tempdir().unwrap();
    let on =
        |thread: u32, text: String| text.replace(r#""tid": 9"#, &format!(r#""tid": {thread}"#));
    let numbered = |name: &str, ts| event("cpu_op", name, ts, "200", r#""Sequence number": 3"#);
    let arrow = |phase, thread, ts| {
        format!(r#"{{"ph": "{phase}", "cat": "fwdbwd", "id": 1, "tid": {thread}, "ts": {ts}}}"#)
    };
    let mut events = vec![
        on(1, numbered("aten::conv2d", "10")),
        on(2, numbered("aten::tanh", "20")),
        on(3, numbered("autograd::engine::evaluate_function: ConvBackward0", "500")),
        on(3, event("cpu_op", "ConvBackward0", "502", "190", r#""Sequence number": 3"#)),
    ];
    let sql = "select p.name from operators o left join operators p on p.id = o.parent_id \
               where o.kind = 'backward'";
    assert_eq!(query(save(folder.path(), "bare.json", trace(&events)), sql), [""]);
    events.extend([arrow("s", 1, 10), arrow("f", 3, 502)]);
    assert_eq!(query(save(folder.path(), "arrows.json", trace(&events)), sql), ["aten::conv2d"]);
}

#[test]
fn merged_processes_keep_their_own_kernels() {
    let folder = tempdir().unwrap();
    for second_gpu in [0, 1] {
        let process = |pid: u32, name: &str, at: u32, device: u32| {
            let work = format!(r#""correlation": 1, "device": {device}, "stream": 7"#);
            let launch = r#""correlation": 1"#;
            [
                event("cpu_op", &format!("aten::{name}"), &at.to_string(), "9", ""),
                event("cuda_runtime", "cudaLaunchKernel", &(at + 1).to_string(), "3", launch),
                event("kernel", name, &(at + 8).to_string(), "5", &work),
            ]
            .map(|text| text.replace(r#""pid": 9"#, &format!(r#""pid": {pid}"#)))
        };
        let events = [process(70, "sum", 100, 0), process(71, "tanh", 130, second_gpu)].concat();
        let path = save(folder.path(), "merged.json", trace(&events));
        let sql = "select k.process, k.name, o.name from kernels k \
                   join attributions a using (process, correlation_id) \
                   join operators o on o.process = a.process and o.id = a.operator_id order by 1";
        assert_eq!(query(&path, sql), ["0|sum|aten::sum", "1|tanh|aten::tanh"]);
        assert_eq!(query(&path, "select cause, count from losses"), ["shared-ids|2"]);
    }
}
