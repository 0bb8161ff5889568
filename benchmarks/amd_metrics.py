"""`rocprof-compute analyze` against ours, on MI300X workloads of 3 to 100,000 dispatches.

The peer takes over three minutes and 10 GiB on the largest, which is 1.5 GB on disk. Memory is
measured by GNU time, since a child of Python would start with Python's own.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from timing import Run, run

STOCK = "workloads/no_roof/MI300X_A1"
SIZES = [3, 10_000, 100_000]
OUR_RUNS = 5


def make_workload(data: Path, folder: Path, dispatches: int) -> None:
    if dispatches == SIZES[0]:
        shutil.copytree(data / STOCK, folder, copy_function=shutil.copyfile)
        folder.chmod(0o755)
    else:
        options = ["--dispatches", dispatches, "--kernels", 50, "--seed", 1]
        run(sys.executable, data / "synthesize_workload.py", data / STOCK, folder, *options)


def analyze(program: list[str], workload: Path) -> Run:
    with tempfile.NamedTemporaryFile("r") as peak:
        result = run("time", "-o", peak.name, "-f", "%M", *program, "analyze", "-p", workload)
        (line,) = [line for line in result.output.splitlines() if " 2.1.14 " in f" {line}"]
        ipc = line.replace("│", " ").split()[2]
        return result._replace(output=ipc, peak_mib=int(peak.read()) / 1024)


def peer_result(peer: str, workload: Path) -> Run:
    saved = workload.with_suffix(".json")
    if not saved.exists():
        saved.write_text(json.dumps(analyze([peer], workload)))
    return Run(*json.loads(saved.read_text()))


def compare(arguments: argparse.Namespace, folder: Path) -> None:
    seconds = []
    for dispatches in SIZES:
        workload = folder / str(dispatches)
        if not workload.exists():
            make_workload(arguments.data, workload, dispatches)
        theirs = peer_result(arguments.peer, workload)
        runs = [analyze([arguments.warpwave, "rocprof-compute"], workload) for _ in range(OUR_RUNS)]
        ours = min(runs, key=lambda one: one.wall_s)
        assert ours.output == theirs.output, f"IPC is {ours.output}, but {theirs.output} upstream"
        seconds.append(ours.wall_s)
        # The peer has one thread, so on a busy machine its CPU time is the fairer figure.
        speed = min(theirs.wall_s, theirs.cpu_s) / ours.wall_s
        memory = theirs.peak_mib / max(one.peak_mib for one in runs)
        print(
            f"{dispatches} dispatches: {speed:.0f} times as fast, in 1/{memory:.1f} of the memory"
        )
        print(f"  peer: {theirs}\n  ours: {ours.wall_s:.3f} s ({ours})", flush=True)
    print(f"Ten times the dispatches take {seconds[2] / seconds[1]:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave")
    parser.add_argument("peer", help="the path of rocprof-compute 3.8.0")
    parser.add_argument("data", type=Path, help="the folder with synthesize_workload.py")
    parser.add_argument(
        "--keep", type=Path, help="keeps workloads and the peer's figures for reuse"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments, arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
