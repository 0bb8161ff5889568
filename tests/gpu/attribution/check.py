"""Checks operator attribution and PC sampling on an NVIDIA GPU with nvcc, PyTorch, Triton and JAX.

Usage: check.py WARPWAVE FOLDER [CHECK...]. The captures stay in FOLDER. The checks whose names
start with `sampled` need the GPU to themselves, and run one at a time after the others.
"""

import csv
import io
import os
import re
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRAINING = HERE.parents[2] / "benchmarks/training.py"
WARPWAVE, FOLDER = sys.argv[1], Path(sys.argv[2])
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, f"{command}: {result.returncode}\n{result.stderr[-3000:]}"
    return result.stdout


def rows(verb, capture, *arguments):
    return list(
        csv.DictReader(io.StringIO(run(WARPWAVE, verb, capture, *arguments, "--format", "csv")))
    )


def record(name, flag, *command):
    run(WARPWAVE, "record", "-o", FOLDER / name, flag, "--", *command)
    return FOLDER / name


def kernels(name, *script):
    return rows(
        "operators", record(name, "--operators", sys.executable, *script), "--view", "kernels"
    )


def share(kernels, wanted):
    return sum(int(row["total_ns"]) for row in kernels if wanted(row)) / sum(
        int(row["total_ns"]) for row in kernels
    )


def compiled(source):
    program = FOLDER / Path(source).stem
    if not program.exists():
        run("nvcc", "-O3", "-lineinfo", "-arch=native", HERE / source, "-o", program)
    return program


def training(mode):
    def is_attributed(row):
        innermost = row["operator"].rsplit("/", 1)[-1]
        return innermost.startswith(("aten::", "triton_")) and "/benchmarks/" in row["file"]

    found = kernels(mode, TRAINING, mode)
    attributed, shaped = share(found, is_attributed), share(found, lambda row: row["shapes"])
    assert min(attributed, shaped) >= 0.95, (attributed, shaped)
    assert any(re.search(r"^Sequential/1:Block/.*Backward", row["operator"]) for row in found)
    return f"{attributed:.2%} of kernel time has an operator and a line, {shaped:.2%} shapes"


@check
def eager():
    return training("eager")


@check
def torch_compile():
    return training("compile")


@check
def graph():
    return training("graph")


@check
def fused():
    found = kernels("fused", HERE / "fused.py")
    swiglu = next(row for row in found if "aten.silu" in row["fused"])
    assert int(swiglu["bytes"]) == 3 * 4096 * 2048 * 4, swiglu
    assert all(
        row["fused"] and row["gigabytes_per_second"] for row in found if "_fused_" in row["kernel"]
    )
    return f"{swiglu['fused']} moves {swiglu['bytes']} bytes"


@check
def triton():
    (chase,) = [row for row in kernels("triton", HERE / "hot_line.py") if row["kernel"] == "chase"]
    assert (chase["operator"], chase["types"], chase["dispatches"]) == (
        "chase",
        "int32, int32",
        "10",
    ), chase
    return f"{chase['file']}:{chase['line']}"


@check
def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    found = kernels("jax", HERE / "call_path.py")
    attributed = share(found, lambda row: row["operator"].startswith("train/"))
    assert attributed >= 0.95, attributed
    return f"{attributed:.2%} of kernel time has its call path"


@check
def million_replays():
    capture, replays = FOLDER / "replays", 1_000_000
    program = [sys.executable, HERE / "replays.py", replays]
    growth_kib = int(run(WARPWAVE, "record", "-o", capture, "--operators", "--", *program))
    adds = [row for row in rows("operators", capture) if row["Operator"] == "aten::add_"]
    assert [(row["Calls"], row["Dispatches"]) for row in adds] == [(str(replays),) * 2] * 2, adds
    assert growth_kib < 10_000, growth_kib
    return f"resident memory grew by {growth_kib} KiB"


def planted(source, *command):
    """Each marked line must have 90% of its kernel's samples, and the stall that it names."""
    lines = rows("hotspots", record(f"sampled-{source}", "--pc-sampling", *command))
    results = []
    for number, text in enumerate((HERE / source).read_text().splitlines(), 1):
        if "hot: " in text:
            (hot,) = [
                row
                for row in lines
                if (row["file"], row["line"]) == (str(HERE / source), str(number))
            ]
            whole = sum(int(row["samples"]) for row in lines if row["kernel"] == hot["kernel"])
            assert (
                hot["top_stall"] == text.split("hot: ")[1] and int(hot["samples"]) >= 0.9 * whole
            ), (hot, whole)
            results.append(
                f"{int(hot['samples']) / whole:.2%} of {whole} samples, {hot['top_stall']}"
            )
    assert results
    return "; ".join(results)


@check
def sampled_cuda():
    return planted("hot_line.cu", compiled("hot_line.cu"))


@check
def sampled_triton():
    return planted("hot_line.py", sys.executable, HERE / "hot_line.py")


@check
def sampled_until_killed():
    capture, program = FOLDER / "killed", compiled("hot_line.cu")
    command = [WARPWAVE, "record", "-o", capture, "--pc-sampling", "--"]
    subprocess.run([*command, "timeout", "--foreground", "-s", "KILL", "3", program, "10000"])
    sql = "select sum(samples) as samples, (select sum(duration_ns) from kernels) as ns"
    (found,) = rows("query", capture, f"{sql} from pc_samples")
    # Starting takes up to a second of the three.
    assert int(found["ns"] or 0) > 1.5e9, found
    # 132 multiprocessors at 2 GHz give about four a microsecond.
    assert int(found["samples"] or 0) > int(found["ns"]) / 1000, found
    return f"{found['samples']} samples of {int(found['ns']) / 1e9:.1f} s of kernels are kept"


@check
def sampled_by_rocprofv3():
    flags = "--pc-sampling-unit time --pc-sampling-method host_trap --pc-sampling-interval 1"
    files = ["-d", FOLDER / "rocprofv3", "-o", "out", "--output-format", "csv", "json"]
    run(WARPWAVE, "rocprofv3", *flags.split(), *files, "--", compiled("hot_line.cu"), 3)
    with open(FOLDER / "rocprofv3/out_pc_sampling_host_trap.csv") as file:
        samples = list(csv.DictReader(file))
    assert {row["Dispatch_Id"] for row in samples} == set("123456")
    assert all(row["Instruction"] and row["Instruction_Comment"] for row in samples)
    return f"{len(samples)} samples with dispatch, instruction and line"


def passes(name):
    try:
        print(f"ok    {name}: {CHECKS[name]()}", flush=True)
    except Exception:
        print(f"FAILED {name}\n{traceback.format_exc()}", flush=True)
        return False
    return True


FOLDER.mkdir(exist_ok=True)
names = sys.argv[3:] or list(CHECKS)
with ThreadPoolExecutor(len(names)) as pool:
    outcomes = list(pool.map(passes, [name for name in names if not name.startswith("sampled")]))
outcomes += [passes(name) for name in names if name.startswith("sampled")]
sys.exit(not all(outcomes))
