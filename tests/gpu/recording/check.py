"""Checks recording on a real NVIDIA GPU. Needs nvcc, PyTorch, Triton and JAX.

Usage: python tests/gpu/recording/check.py WARPWAVE [CHECK...]
"""

import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
WARPWAVE = os.path.abspath(sys.argv[1])
FRAMEWORKS = [sys.executable, str(HERE / "frameworks.py")]
COUNTS = "select name, count(*) from kernels group by name"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def same(found, expected):
    assert found == expected, f"{found!r} is not {expected!r}"


def query(capture, sql):
    done = run(WARPWAVE, "query", capture, sql, "--format", "csv", check=True)
    return ["|".join(row) for row in csv.reader(done.stdout.splitlines())][1:]


def report(capture):
    return json.loads(run(WARPWAVE, "report", capture, "--format", "json", check=True).stdout)


def record(*command, flags=(), status=0, **options):
    capture = tempfile.mkdtemp(dir=".")
    done = run(WARPWAVE, "record", "-o", capture, *flags, "--", *command, **options)
    assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
    return capture, done


def start_steady(*flags):
    capture = tempfile.mkdtemp(dir=".")
    command = [WARPWAVE, "record", "-q", "-o", capture, *flags, "--", "./programs", "steady"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    return capture, child, int(child.stdout.readline())


def check_streams(**options):
    capture, _ = record("./programs", "streams", **options)
    copies = query(capture, "select stream, count(*) from copies group by stream")
    same(copies, ["0|6"] + [f"{stream}|2" for stream in range(1, 7)])
    same(query(capture, "select stream, grid_threads_x from kernels"), ["7|128", "9|128"])
    same(query(capture, "select action, bytes from allocations"), ["allocate|64", "free|64"])
    same(query(capture, "select bytes from memsets"), ["64"])
    same(report(capture)["losses"], [])
    return query(capture, "select value from properties where key = 'cupti'")


def check_cupti_12():
    found = run("sh", "-c", "ls /opt/nvidia/nsight-compute/*/host/target-*/libcupti.so.12*").stdout
    library = os.environ.get("CUPTI_12") or found.split()[-1]
    return check_streams(env={**os.environ, "WARPWAVE_CUPTI": library})


def check_newer_cupti():
    """Of a later CUDA than the driver's."""
    if "CUPTI_NEWER" not in os.environ:
        return "skipped, as CUPTI_NEWER names no library"
    return check_streams(env={**os.environ, "WARPWAVE_CUPTI": os.environ["CUPTI_NEWER"]})


def check_windows():
    for flags in (["--range", "solve"], ["--profiler-api"]):
        capture, _ = record("./programs", "windows", flags=flags)
        same(query(capture, COUNTS), ["inside()|50"])
        same(query(capture, "select name from markers"), ["solve"] * 2)


def check_children():
    capture, _ = record("./programs", "children")
    same(query(capture, "select count(*) from kernels group by pid order by 1"), ["10", "20"])


def check_endings():
    endings = [("abort", -signal.SIGABRT), ("_exit", 3), ("exec", 1), ("unsynchronised", 0)]
    for ending, status in endings:
        same(query(record("./programs", ending, status=status)[0], COUNTS), ["inside()|1000"])


def check_sudden_endings():
    for ending, status in [
        ("sudden-abort", -signal.SIGABRT),
        ("sudden-exec", 0),
        ("killed-child", 0),
    ]:
        capture, done = record("./programs", ending, status=status)
        same(query(capture, "select cause from losses"), ["unclean-end"])
        assert "did not use" not in done.stderr, done.stderr


def check_faults():
    for program, kernel in [("assert", "asserts(int*)"), ("illegal-access", "scatters(int*)")]:
        capture, _ = record("./programs", program, status=1)
        first = report(capture)["findings"][0]
        same((first["rule"], first["kernel"]), ("device-fault", kernel))


def check_shut_down():
    capture, _ = record("./programs", "finalize")
    same(query(capture, COUNTS), ["inside()|1000"])
    same(query(capture, "select cause from losses"), ["cupti-shut-down"])


def check_kills():
    lost = []
    for whole_group in (False, True):
        capture, child, pid = start_steady()
        time.sleep(10 if whole_group else 3)
        killed_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        os.kill(-child.pid if whole_group else pid, signal.SIGKILL)
        same(child.wait(), -signal.SIGKILL)
        same(report(capture)["complete"], False)
        lost.append((killed_ns - int(query(capture, "select max(end_ns) from kernels")[0])) / 1e9)
    assert max(lost) < 1, lost
    return f"seconds lost: {lost}"


def check_paused_server():
    capture, child, pid = start_steady("--paused")
    try:
        for window in (1, 2):
            run(WARPWAVE, "start", capture, "--duration", "2s", check=True)
            found = report(f"{capture}-window-{window}")
            assert found["complete"] and found["kernel_count"] > 0, found
        same(child.poll(), None)
    finally:
        os.kill(pid, signal.SIGTERM)
        child.wait()


def check_loop_graph():
    same(report(record("./programs", "loop-graph")[0])["kernel_count"], 15)


def check_triton():
    capture, done = record(*FRAMEWORKS, "triton_kernel")
    same(done.stdout, "1024.0\n")
    assert "double_all|10" in query(capture, COUNTS), query(capture, COUNTS)


def check_jax():
    environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    counts = query(record(*FRAMEWORKS, "jax_function", env=environment)[0], COUNTS)
    assert any(row.endswith("|25") for row in counts), counts


def check_graph():
    capture, done = record(*FRAMEWORKS, "graph")
    same(done.stdout, "200.0\n")
    nodes = "select count(*) from kernels where graph_id not null group by graph_node_id"
    same(query(capture, nodes), ["100", "100"])


def check_graph_after_a_pause():
    # The C library then spoils freed memory, so that any use of it shows.
    environment = {**os.environ, "MALLOC_PERTURB_": "165"}
    for flags in ([], ["--operators"]):
        capture, done = record(*FRAMEWORKS, "graph_after_a_pause", flags=flags, env=environment)
        same(done.stdout, "4\n")
        same(report(capture)["complete"], True)


def check_data_loader():
    capture, _ = record(*FRAMEWORKS, "data_loader")
    same(query(capture, "select count(*) from kernels where name like '%sin_kernel%'"), ["128"])
    same(query(capture, "select count(*) from processes"), ["1"])
    same(report(capture)["complete"], True)


def check_own_profiler():
    capture, done = record(*FRAMEWORKS, "own_profiler")
    same(done.stdout, "7\n")
    same(query(capture, "select count(*) from kernels where name like '%sin_kernel%'"), ["1"])
    same(query(capture, "select cause from losses"), ["cupti-conflict"])


def check_unlinked_profiler():
    capture, _ = record("./programs", "rival")
    same(query(capture, "select cause from losses"), ["cupti-conflict"])


def check_demo():
    assert "smooth" in run(WARPWAVE, "demo", "-o", "demo", check=True).stdout
    same(query("demo", "select count(*) from kernels"), ["440"])
    run(WARPWAVE, "doctor", check=True)


def alone_agrees_with_torch_profiler():
    peer = subprocess.Popen([*FRAMEWORKS, "steps", "turn", "torch"], stderr=subprocess.DEVNULL)
    capture, _ = record(*FRAMEWORKS, "steps", "turn", flags=["--range", "steps"])
    peer.wait()
    theirs = {}
    for event in json.loads(Path("torch.json").read_text())["traceEvents"]:
        if event.get("cat") == "kernel":
            theirs.setdefault(event["name"], []).append(event["dur"])
    same(set(query(capture, COUNTS)) ^ {f"{k}|{len(v)}" for k, v in theirs.items()}, set())
    ours_us = int(query(capture, "select sum(duration_ns) from kernels")[0]) / 1e3
    ratio = ours_us / sum(map(sum, theirs.values()))
    assert abs(ratio - 1) < 0.03, ratio
    return f"{len(theirs)} names, {sum(map(len, theirs.values()))} kernels, time ratio {ratio:.4f}"


def alone_readme_example_100_times():
    lines = (HERE.parents[2] / "README.md").read_text().splitlines()
    example = next(line for line in lines if line.startswith("warpwave record"))
    path = os.pathsep.join([os.path.dirname(WARPWAVE), os.path.dirname(sys.executable), os.defpath])
    clean = {"PATH": path, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}

    def once(_):
        folder = tempfile.mkdtemp(dir=".")
        same(run("sh", "-c", example, cwd=folder, env=clean).returncode, 0)
        same(report(f"{folder}/run")["complete"], True)
        return tuple(query(f"{folder}/run", COUNTS))

    with ThreadPoolExecutor(16) as pool:
        (kernels,) = set(pool.map(once, range(100)))
    assert any("gemm" in kernel for kernel in kernels), kernels
    return kernels


def attempt(name):
    try:
        print(f"pass {name} {globals()[name]() or ''}", flush=True)
        return True
    except Exception:
        print(f"FAIL {name}\n{traceback.format_exc()[-6000:]}", flush=True)
        return False


def main():
    names = sys.argv[2:] or [name for name in globals() if name.startswith(("check_", "alone_"))]
    together = [name for name in names if name.startswith("check_")]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(16) as pool:
        os.chdir(scratch)
        if together:
            run("nvcc", "-arch=native", HERE / "programs.cu", "-o", "programs", check=True)
        results = list(pool.map(attempt, together))
        results += [attempt(name) for name in names if name not in together]
    sys.exit(not all(results))


main()
