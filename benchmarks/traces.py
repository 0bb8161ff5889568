"""How fast large traces are read and exported.

Usage: traces.py WARPWAVE [large] [peer] [export] [window]. `peer` needs HolisticTraceAnalysis.
The generated inputs take up to 6 GB in the temporary folder.
"""

import json
import sys
import tempfile
from pathlib import Path

import kineto_trace
from timing import run

# Its imports are not timed.
PEER = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
kinds, _ = analysis.get_gpu_kernel_breakdown(visualize=False)
print(time.perf_counter() - start, kinds["sum"].sum())
"""


def large(warpwave: str, folder: Path) -> None:
    trace, timeline = folder / "trace.json", folder / "trace.pftrace"
    kernels = kineto_trace.write(trace, 2.2e9) * kineto_trace.LAYERS
    report = run(warpwave, "report", trace, "--format", "json")
    assert json.loads(report.output)["kernel_count"] == kernels
    print(f"report, 2.2 GB, {kernels} kernels: {report}")
    print(f"  reading the bytes alone (wc -l): {run('wc', '-l', trace)}")
    export = run(warpwave, "export", trace, "--to", "pftrace", "-o", timeline)
    print(f"  export to {timeline.stat().st_size / 1e6:.0f} MB of Perfetto: {export}")


def peer(warpwave: str, folder: Path) -> None:
    kineto_trace.write(folder / "trace.json", 200e6)
    ours = run(warpwave, "report", folder, "--format", "json")
    theirs = run(sys.executable, "-c", PEER, folder)
    seconds, busy_us = map(float, theirs.output.splitlines()[-1].split())
    print(f"report, 200 MB: {ours}")
    print(f"  HolisticTraceAnalysis: {theirs}; {seconds:.2f} s without its start")
    print(f"  {seconds / ours.wall_s:.1f} times as fast")
    print(f"  GPU busy: {json.loads(ours.output)['gpu_busy_ns'] / 1e3:.0f} us and {busy_us:.0f} us")


def export(warpwave: str, folder: Path) -> None:
    with (folder / "kernel_trace.csv").open("w") as file:
        file.write(
            "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,"
            "Correlation_Id,Start_Timestamp,End_Timestamp,LDS_Block_Size,Workgroup_Size_X,"
            "Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z\n"
        )
        for n in range(1, 1_000_001):
            start = 10**14 + n * 5003
            file.write(
                f"KERNEL_DISPATCH,Agent 1,1,{n % 4},7,{n},{n % 100 + 1},kernel_{n % 100},{n},"
                f"{start},{start + 3000 + n % 997},0,256,1,1,65536,1,1\n"
            )
    capture = folder / "capture"
    run(warpwave, "export", folder / "kernel_trace.csv", "--to", "capture", "-o", capture)
    for kind in ["pftrace", "otf2"]:
        cost = run(warpwave, "export", capture, "--to", kind, "-o", folder / f"out.{kind}")
        print(f"a million kernels to {kind}: {cost}")


def window(warpwave: str, folder: Path) -> None:
    trace, capture = folder / "trace.json", folder / "capture"
    start_ns = (4 * 10**6 + kineto_trace.write(trace, 5e9) - 2) * 10**9
    period = ["--start", start_ns, "--end", start_ns + 10**8]
    run(warpwave, "export", trace, "--to", "capture", "-o", capture)
    for source in [trace, capture]:
        timeline = source.with_suffix(".pftrace")
        cost = run(warpwave, "export", source, *period, "--to", "pftrace", "-o", timeline)
        size = timeline.stat().st_size
        print(f"100 ms near the end of 5 GB, from {source.name}, {size} bytes: {cost}")
    sql = "select count(*) as n from kernels"
    count = json.loads(run(warpwave, "query", capture, sql, *period, "--format", "json").output)
    assert count == [{"n": 204}], count


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in [large, peer, export, window]}
    for name in sys.argv[2:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](sys.argv[1], Path(scratch))
