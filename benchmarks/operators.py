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

from recording import record
from turns import Trainer, show, take_turns

ROUNDS, STEPS_PER_TURN = 16, 10
AGREEMENT_STEPS = 5
SMALLEST_SHARE = 0.01


def cost(warpwave: str) -> None:
    trainers = [
        Trainer("alone", "small", []),
        Trainer("record", "small", record(warpwave, "-q", capture="plain")),
        Trainer("record --operators", "small", record(warpwave, "-q", "--operators")),
        Trainer("torch.profiler with stacks", "small", [], "torch-stack"),
    ]
    show(take_turns(trainers, STEPS_PER_TURN, ROUNDS))
    trainers.pop().abandon()
    for trainer in trainers:
        trainer.finish()


def sampling(warpwave: str) -> None:
    """One process at a time can sample a GPU, and Proton begins with its first turn."""
    proton = Trainer("Proton", "small", [], "proton-pcsampling")
    trainers = [
        Trainer("alone", "small", []),
        Trainer("record --pc-sampling", "small", record(warpwave, "-q", "--pc-sampling")),
    ]
    times = take_turns(trainers, STEPS_PER_TURN, ROUNDS)
    for trainer in trainers:
        trainer.finish()
    samples = [warpwave, "query", "capture", "select sum(samples) as samples from pc_samples"]
    subprocess.run(samples, check=True)
    show(times | take_turns([proton], 1, 1))
    proton.abandon()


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
    ours = Trainer("ours", "large", record(warpwave, "-q", "--operators"))
    theirs = Trainer("theirs", "large", [], "torch")
    # Theirs counts its first turn, so ours must be idle by then.
    ours.take_turn(1)
    theirs.take_turn(1)
    start_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    for _ in range(AGREEMENT_STEPS):
        ours.take_turn(1)
        theirs.take_turn(1)
    ours.finish()
    theirs.finish()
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
