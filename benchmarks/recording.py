"""What recording costs on an NVIDIA GPU, beside its peers. Needs nvcc, and PyTorch for the steps.

Usage: python benchmarks/recording.py WARPWAVE storm|launch|small_step|large_step|windows|scale...
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from turns import CORES, HERE, Player, Trainer, show, take_turns

WARM_UP_LAUNCHES = 2000
# A turn outlasts the collector's flush interval, so that it pays for its share of the flushes.
LAUNCHES_PER_TURN = 50_000


@dataclass
class Run:
    output: str
    seconds: float
    peak_mib: float

    def value(self, name: str) -> float:
        return float(re.findall(rf"\b{name}=([\d.]+)", self.output)[0])


def pinned(cores: int, command: list[str]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, CORES[-cores:])), *command]


def run(command: list[str], cores: int = 4) -> Run:
    start = time.perf_counter()
    child = subprocess.Popen(
        pinned(cores, command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    assert child.stdout
    output = child.stdout.read()
    usage = os.wait4(child.pid, 0)[2]
    return Run(output, time.perf_counter() - start, usage.ru_maxrss / 1024)


def build(source: str, *flags: str) -> str:
    program = Path(source).stem
    if not Path(program).exists():
        subprocess.run(["nvcc", "-O2", str(HERE / source), "-o", program, *flags], check=True)
    return str(Path(program).resolve())


def record(warpwave: str, *flags: str, capture: str = "capture") -> list[str]:
    return [warpwave, "record", "--force", "-o", capture, *flags, "--"]


def floor(kinds: str) -> list[str]:
    library = build("cupti_floor.cpp", "-shared", "-Xcompiler=-fPIC", "-lcupti")
    return ["env", f"KINDS={kinds}", f"CUDA_INJECTION64_PATH={library}"]


def nsys(report: str) -> list[str]:
    return ["nsys", "profile", "-t", "cuda", "-s", "none", "-f", "true", "-o", report]


def check_count(warpwave: str, expected: int) -> Run:
    report = run([warpwave, "report", "capture", "--format", "json"], cores=2)
    found = json.loads(report.output)
    if (found["kernel_count"], found["complete"]) != (expected, True):
        sys.exit(f"expected {expected} kernels, found {found['kernel_count']}: {found['losses']}")
    return report


def storm(warpwave: str, rounds: int) -> None:
    program = build("launch_storm.cu", "-arch=native")
    prefixes = {
        "floor": floor("kr"),
        "warpwave": record(warpwave),
        "alone": [],
    }
    if shutil.which("nsys"):
        prefixes["nsys"] = nsys("ns")
    for launches, threads, repeats in [(500_000, 1, rounds), (62_500, 8, (rounds + 1) // 2)]:
        runs: dict[str, list[Run]] = {name: [] for name in prefixes}
        for turn in range(repeats):
            for name, prefix in prefixes.items():
                # Their whole runs are far from the others', so one tells.
                if turn == 0 or name not in ("alone", "nsys"):
                    command = [*prefix, program, str(launches), str(threads)]
                    runs[name].append(run(command, cores=threads + 3))
        check_count(warpwave, launches * threads + WARM_UP_LAUNCHES)
        print(f"launch_storm {launches} {threads}")
        floor_ns = median(each.value("ns_per_launch") for each in runs["floor"])
        floor_seconds = median(each.seconds for each in runs["floor"])
        for name, results in runs.items():
            times = [each.value("ns_per_launch") for each in results]
            seconds = median(each.seconds for each in results)
            print(
                f"  {name:9} {median(times):6.0f} ns a launch ({median(times) / floor_ns:.3f}x), "
                f"whole run {seconds:.2f} s ({seconds / floor_seconds:.2f}x); each: {times}"
            )


def launch(warpwave: str, rounds: int) -> None:
    """Whole runs differ by more than the tracers do, so here the loops take turns on one core."""
    program = [build("launch_turns.cu", "-arch=native"), str(CORES[0])]
    players = []
    for copy in ("launch-1", "launch-2"):
        prefixes = {"floor": floor("kr"), "warpwave": record(warpwave, "-q", capture=copy)}
        if shutil.which("nsys"):
            prefixes["nsys"] = nsys(copy)
        players += [Player(name, pinned(3, [*front, *program])) for name, front in prefixes.items()]
    times = take_turns(players, LAUNCHES_PER_TURN, 3 * rounds)
    print("one launch")
    for base in times.keys() - {"warpwave"}:
        show(times, base, "us")
    for player in players:
        player.abandon()


def small_step(warpwave: str, rounds: int) -> None:
    trainers = []
    # Two processes of one mode can differ by a few percent, so each mode gets two.
    for copy in ("small-1", "small-2"):
        trainers += [
            Trainer("alone", "small", []),
            Trainer("Proton", "small", [], "proton"),
            Trainer("warpwave", "small", record(warpwave, "-q", capture=copy)),
        ]
    times = take_turns(trainers, 25, 2 * rounds)
    print("train_step.py small")
    show(times)
    show(times, "Proton")
    for trainer in trainers:
        trainer.abandon()


def large_step(warpwave: str, rounds: int) -> None:
    trainers = [
        Trainer("alone", "large", []),
        Trainer("floor, kernels only", "large", floor("k")),
        Trainer("warpwave", "large", record(warpwave, "-q", capture="large")),
    ]
    print("train_step.py large")
    show(take_turns(trainers, 3, 4 * rounds))
    for trainer in trainers:
        trainer.abandon()


def windows(warpwave: str, rounds: int) -> None:
    program = build("window_cost.cu", "-arch=native")
    # 10,000 steps make a million records: 500,000 kernels and their calls.
    for mode, steps in [("launches", "10000"), ("graphs", "2000")]:
        alone = run([program, mode, "1"])
        command = [*record(warpwave, "--range", "window"), program, mode, steps]
        for result in (run(command) for _ in range(max(1, rounds // 3))):
            before = result.value("before_us")
            ratios = [
                f"{phase} {result.value(f'{phase}_us') / before:.3f}x"
                for phase in ("during", "after", "second", "last")
            ]
            print(
                f"{mode}: a step takes {alone.value('before_us')} us alone and {before} us before "
                f"the window; then {', '.join(ratios)}; "
                f"the longest from the stop on took {result.value('after_longest_ms')} ms"
            )


def scale(warpwave: str, _rounds: int) -> None:
    program, launches = build("launch_storm.cu", "-arch=native"), 10_000_000
    alone = run([program, "100000"])
    # The peak of the program alone, without that of the conversion afterwards.
    peak = "import os,sys; p=os.spawnv(os.P_NOWAIT,sys.argv[1],sys.argv[1:]); "
    peak += "print(f'peak_kib={os.wait4(p,0)[2].ru_maxrss}')"
    recorded = run([*record(warpwave), sys.executable, "-c", peak, program, str(launches)])
    report = check_count(warpwave, launches + WARM_UP_LAUNCHES)
    size = sum(path.stat().st_size for path in Path("capture").rglob("*") if path.is_file())
    after_s = recorded.seconds - recorded.value("ns_per_launch") * launches / 1e9
    print(
        f"{launches} launches: {recorded.value('peak_kib') / 1024 - alone.peak_mib:.0f} MiB more "
        f"in the program; {size / launches:.1f} bytes a launch; {after_s:.1f} s outside the loop; "
        f"report on two cores takes {report.seconds:.2f} s and {report.peak_mib:.0f} MiB"
    )


def main() -> None:
    every = (storm, launch, small_step, large_step, windows, scale)
    benchmarks = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave", type=os.path.abspath)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scratch", help="a folder that keeps the compiled workloads between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(arguments.scratch or scratch)
        for name in arguments.names:
            benchmarks[name](arguments.warpwave, arguments.rounds)


if __name__ == "__main__":
    main()
