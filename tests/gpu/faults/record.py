"""Records the planted faults and their twins: record.py WARPWAVE FOLDER host|kernel.

Needs an NVIDIA GPU to itself. Builds the program with nvcc unless it is in the current folder.
FOLDER gets the captures, and a list of what each program takes without the profiler.
"""

import json
import subprocess
import sys
from pathlib import Path

HOST_RULES = [
    "launch-bound",
    "idle-gap",
    "sync-stall",
    "pageable-copy",
    "allocation-churn",
    "small-grid",
    "steady",
]
# Enough launches of each kernel to take every group of counters.
ROUNDS = "40"


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def record(warpwave, capture, *arguments):
    run(warpwave, "record", "--quiet", "--force", "-o", capture, *arguments)
    (process,) = capture.glob("*/process.json")
    process.write_text(json.dumps(json.loads(process.read_text()) | {"host": ""}, indent=1))
    process.parent.rename(capture / "process")


def main(warpwave, folder, part):
    folder, program = Path(folder), f"./{part}_faults"
    folder.mkdir(parents=True, exist_ok=True)
    if not Path(program).exists():
        run("nvcc", "-O3", "-arch=native", Path(__file__).parent / f"{program}.cu", "-o", program)
    if part == "kernel":
        record(warpwave, folder / "kernels", "--counters", "--", program, ROUNDS)
        times = run(program, ROUNDS)
    else:
        cases = [(f"{r}-{v}", r, v) for r in HOST_RULES for v in ("planted", "fixed")]
        for name, rule, variant in [*cases, ("steady-again", "steady", "fixed")]:
            record(warpwave, folder / name, "--profiler-api", "--", program, rule, variant)
        times = run(program)
    (folder / f"{part}-times.txt").write_text(times)


if __name__ == "__main__":
    main(*sys.argv[1:])
