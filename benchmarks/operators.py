"""What `--operators` and `--pc-sampling` cost beside their peers, and how well times agree.

Usage: python benchmarks/operators.py WARPWAVE cost|agreement|sampling...
Needs an NVIDIA GPU, PyTorch and Triton.
"""

from __future__ import annotations

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from recording import HERE, record, take_turn

ROUNDS, STEPS_PER_TURN = 12, 10
AGREEMENT_STEPS = 5
SMALLEST_SHARE = 0.01


def start(size: str, peer: str, prefix: list[str]) -> subprocess.Popen[str]:
    command = [*prefix, sys.executable, str(HERE / "step_turns.py"), size, peer]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def take_turns(children: dict[str, subprocess.Popen[str]]) -> dict[str, float]:
    for child in children.values():
        take_turn(child, 1)
    rounds = [
        [take_turn(child, STEPS_PER_TURN) for child in children.values()] for _ in range(ROUNDS)
    ]
    return dict(zip(children, map(median, zip(*rounds))))


def show(times: dict[str, float]) -> None:
    for name, step in times.items():
        added, ratio = step - times["alone"], step / times["alone"]
        print(f"{name:28} {step:9.2f} ms a step, {added:+9.2f} ms, {ratio:.2f}x", flush=True)


def cost(warpwave: str) -> None:
    children = {
        "alone": start("small", "none", []),
        "record": start("small", "none", record(warpwave, "-q", capture="plain")),
        "record --operators": start("small", "none", record(warpwave, "-q", "--operators")),
        "torch.profiler with stacks": start("small", "torch-stack", []),
    }
    show(take_turns(children))
    # It would take many seconds to write a file that is not needed.
    children["torch.profiler with stacks"].kill()
    for child in children.values():
        child.communicate()


def sampling(warpwave: str) -> None:
    """One process at a time can sample a GPU, and Proton begins with its first turn."""
    proton = start("small", "proton-pcsampling", [])
    children = {
        "alone": start("small", "none", []),
        "record --pc-sampling": start("small", "none", record(warpwave, "-q", "--pc-sampling")),
    }
    times = take_turns(children)
    for child in children.values():
        child.communicate()
    hotspots = [warpwave, "query", "capture", "select sum(samples) as samples from pc_samples"]
    subprocess.run(hotspots, check=True)
    take_turn(proton, 1)
    show({**times, "Proton": take_turn(proton, 1)})
    proton.kill()


def kernel_time_by_operator(trace: Path) -> Counter[str]:
    """As torch.profiler ties them: by the id that it gives each operator."""
    events = json.loads(trace.read_text())["traceEvents"]
    operators = [event for event in events if event.get("cat") == "cpu_op"]
    names = {event["args"]["External id"]: event["name"] for event in operators}
    nanoseconds: Counter[str] = Counter()
    for event in events:
        if event.get("cat") == "kernel":
            nanoseconds[names[event["args"]["External id"]]] += round(1e3 * event["dur"])
    return nanoseconds


def agreement(warpwave: str) -> None:
    ours = start("large", "none", record(warpwave, "-q", "--operators"))
    theirs = start("large", "torch", [])
    # Theirs counts its first turn, so ours must be idle by then.
    take_turn(ours, 1)
    take_turn(theirs, 1)
    start_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    for _ in range(AGREEMENT_STEPS):
        take_turn(ours, 1)
        take_turn(theirs, 1)
    ours.communicate()
    theirs.communicate()
    expected = kernel_time_by_operator(Path("peer_profile.json"))
    view = ["--view", "tree", "--format", "csv", "--start", str(start_ns)]
    tree = subprocess.check_output([warpwave, "operators", "capture", *view], text=True)
    found: Counter[str] = Counter()
    for row in csv.DictReader(tree.splitlines()):
        found[row["operator"].rsplit("/", 1)[-1]] += int(row["self_ns"])
    for name, nanoseconds in expected.most_common():
        if nanoseconds >= SMALLEST_SHARE * sum(expected.values()):
            step_ns = nanoseconds / (AGREEMENT_STEPS + 1)
            difference = found[name] / AGREEMENT_STEPS / step_ns - 1
            print(f"{name:48} {step_ns / 1e6:8.2f} ms a step {difference:+7.2%}", flush=True)


def main() -> None:
    benchmarks = {each.__name__: each for each in (cost, agreement, sampling)}
    warpwave = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[2:]:
            benchmarks[name](warpwave)


if __name__ == "__main__":
    main()
