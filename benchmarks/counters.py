"""Counters on a training step: against Nsight Compute, and the cost of sampling them.

Needs an NVIDIA GPU that nothing else is using, PyTorch, and for `ncu` Nsight Compute.
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from recording import record
from turns import show

TRAIN = [sys.executable, str(Path(__file__).with_name("train_loss.py"))]
# The first step, and one for each pass of any chip's catalog.
STEPS = 33
# What a kernel does decides these, whatever its timing.
COUNTS = re.compile(r"(inst_executed|l1tex__t_requests|warps_launched|ops_path).*\.sum$")
# Replay warms the caches that these depend on, so ncu also measures them without it.
CACHE_DEPENDENT = [
    "dram__bytes_read.sum",
    "lts__t_sectors_lookup_miss.sum",
    "smsp__warps_issue_stalled_imc_miss.sum",
    "smsp__warps_issue_stalled_no_instruction.sum",
]

Values = dict[str, dict[int, float]]


def timed(*command: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - start, output


def query(warpwave: str, capture: str, sql: str) -> list[list[str]]:
    output = timed(warpwave, "query", capture, sql, "--format", "csv")[1]
    return list(csv.reader(output.splitlines()))[1:]


def second_step(warpwave: str, capture: str) -> range:
    """Its dispatch ids. The first step also launches what sets the model and optimiser up."""
    names = [
        row[0] for row in query(warpwave, capture, "select name from kernels order by dispatch_id")
    ]
    length = next(
        size for size in range(50, len(names)) if names[-size:] == names[-2 * size : -size]
    )
    first = len(names) - (STEPS - 1) * length + 1
    return range(first, first + length)


def our_values(warpwave: str, capture: str, step: range) -> Values:
    sql = f"""select name, dispatch_id, value from counters where name not like 'launch%'
        and name not like 'sass%' and dispatch_id between {step[0]} and {step[-1]}"""
    values: Values = defaultdict(dict)
    for name, dispatch, value in query(warpwave, capture, sql):
        values[name][int(dispatch) - step[0]] = float(value)
    return values


def passes_with(warpwave: str, capture: str, wanted: list[str]) -> list[list[str]]:
    sql = """select distinct pass, name from counters join counter_passes using (dispatch_id)
        where not imputed and name not like 'launch%' order by 1, 2"""
    passes: dict[str, list[str]] = defaultdict(list)
    for number, name in query(warpwave, capture, sql):
        passes[number].append(name)
    return [names for names in passes.values() if set(names) & set(wanted)]


def run_ncu(names: list[str], step: range, log: Path) -> tuple[float, Values]:
    flags = "--clock-control none --cache-control none --csv --page raw --print-units base"
    launches = ["--launch-skip", str(step[0] - 1), "--launch-count", str(len(step))]
    wanted = ["--metrics", ",".join(names), "--log-file", str(log)]
    seconds, _ = timed(
        "ncu", *flags.split(), *launches, *wanted, *TRAIN, "--warm-up=1", "--steps=1"
    )
    lines = [line for line in log.read_text().splitlines() if line.startswith('"')]
    rows = list(csv.DictReader(lines))[1:]
    return seconds, {
        name: {int(row["ID"]): float(row[name].replace(",", "")) for row in rows} for name in names
    }


def print_differences(ours: Values, theirs: Values) -> None:
    """A metric's difference is the sum of its kernels' differences, over its sum."""
    print("metric,is_count,kernels,difference_pct,ours,ncu")
    for name, by_kernel in sorted(theirs.items()):
        pairs = [(ours[name][at], value) for at, value in by_kernel.items() if at in ours[name]]
        own_total, total = (sum(side) for side in zip(*pairs, strict=True))
        difference = sum(abs(own - value) for own, value in pairs) / max(total, 1e-9)
        is_count = bool(COUNTS.search(name))
        print(f"{name},{is_count},{len(pairs)},{100 * difference:.3f},{own_total:.6g},{total:.6g}")


def against_ncu(warpwave: str, folder: Path, kernels: int | None, rounds: int) -> None:
    capture, train = str(folder / "capture"), [*TRAIN, "--warm-up=1", f"--steps={STEPS - 1}"]
    counting = record(warpwave, "--counters", "--no-roof", "-q", capture=capture)
    # The first run on a machine also plans the passes, and reads PyTorch from the disk.
    first_s, _ = timed(*counting, *train)
    # The program's start varies by a good part of what we add.
    runs = [(timed(*train), timed(*counting, *train)) for _ in range(rounds)]
    alone_s, ours_s = (median(seconds for seconds, _ in side) for side in zip(*runs))
    (_, alone), (_, counted) = runs[-1]
    print("alone, and counted:", *(f"{one[0]:.2f}, {other[0]:.2f} s;" for one, other in runs))
    step = second_step(warpwave, capture)
    ours = our_values(warpwave, capture, step)
    covered = sum(all(at in values for values in ours.values()) for at in range(len(step)))
    print(f"alone {alone_s:.1f} s; warpwave {ours_s:.1f} s, and {first_s:.1f} s the first time")
    print(f"{covered} of the step's {len(step)} kernels have all {len(ours)} metrics")
    print("losses alone:  ", alone.splitlines()[-1])
    print("losses counted:", counted.splitlines()[-1], flush=True)
    ncu_s, theirs = run_ncu(list(ours), step[:kernels], folder / "ncu.csv")
    print(
        f"ncu {ncu_s:.1f} s for {len(step[:kernels])} kernels: {ncu_s / ours_s:.1f} times as long, "
        f"and it adds {(ncu_s - alone_s) / (ours_s - alone_s):.1f} times as much"
    )
    print_differences(ours, theirs)


def without_replay(warpwave: str, folder: Path, kernels: int | None) -> None:
    capture = str(folder / "capture")
    step = second_step(warpwave, capture)
    ours = our_values(warpwave, capture, step)
    for names in passes_with(warpwave, capture, CACHE_DEPENDENT):
        print("one pass, which ncu does not replay:")
        print_differences(ours, run_ncu(names, step[:kernels], folder / "one-pass.csv")[1])


def sampling_cost(warpwave: str, folder: Path, rounds: int) -> None:
    def step_ms(*front: str) -> float:
        output = timed(*front, *TRAIN, "--size=large", "--warm-up=5", "--steps=20")[1]
        return float(output.split()[0].removeprefix("step_ms="))

    # The hardware samples the whole GPU, so the modes cannot stay alive and take turns.
    fronts: dict[str, list[str]] = {"alone": []}
    for flags in ("", "--sample-counters", "--sample-counters --sample-interval 1ms"):
        capture = str(folder / "sampled")
        fronts[f"record {flags}"] = record(warpwave, "-q", *flags.split(), capture=capture)
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for mode, front in fronts.items():
            times[mode].append(step_ms(*front))
        print("ms a step:", *(steps[-1] for steps in times.values()), flush=True)
    show(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave")
    parser.add_argument("names", nargs="+", choices=["ncu", "one-pass", "sampling"])
    parser.add_argument("--kernels", type=int, help="give ncu only the step's first kernels")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the captures and ncu's output")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        if {"ncu", "one-pass"} & set(args.names):
            against_ncu(args.warpwave, folder, args.kernels, args.rounds)
        if "one-pass" in args.names:
            without_replay(args.warpwave, folder, args.kernels)
        if "sampling" in args.names:
            sampling_cost(args.warpwave, folder, args.rounds)


if __name__ == "__main__":
    main()
