//! How reports name a process.

use capture::ProcessInfo;

/// `rank 2`, `process 4711` or `process 4711 on node3, pass 2`.
pub fn process_label(info: &ProcessInfo) -> String {
    let name = match (info.rank, info.pid, info.host.as_str()) {
        (Some(rank), ..) => format!("rank {rank}"),
        (None, 0, _) => "the process".to_owned(),
        (None, pid, "") => format!("process {pid}"),
        (None, pid, host) => format!("process {pid} on {host}"),
    };
    info.pass.map_or(name.clone(), |pass| format!("{name}, pass {pass}"))
}
