"""Whether time grows in step with a run, and memory not at all.

Usage: scale.py WARPWAVE [KERNELS]. Times each job on a made-up training run with operators, of
KERNELS kernels (10 million unless given) and of ten times as many, and fails if one misses its
limit. Needs cargo, which builds the generator, and no GPU. 100 million kernels take 20 GB
in TMPDIR.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from timing import Run, run

LIMIT_MIB, LIMIT_GROWTH = 512, 11
REPORT_LIMIT_NS, WINDOW_LIMIT_S = 250, 0.5
WINDOW = "report of 100 ms"


def generator() -> Path:
    manifest = Path(__file__).parent.parent / "Cargo.toml"
    build = ["cargo", "build", "--release", "--manifest-path", str(manifest)]
    build += ["-p", "warpwave-capture", "--example", "training_journal", "--message-format", "json"]
    messages = subprocess.run(build, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return Path(next(filter(None, (json.loads(line).get("executable") for line in messages))))


def run_discarding(folder: Path, *command: object) -> Run:
    """Frees the blocks of the files in `folder` as they grow: a long run's trace takes 50 GB."""
    done = threading.Event()

    def discard() -> None:
        while not done.wait(1):
            for file in filter(Path.is_file, folder.rglob("*")):
                punch = ["fallocate", "--punch-hole", "--length", "1TiB", str(file)]
                # The file may have been given its final name meanwhile.
                subprocess.run(punch, check=False, stderr=subprocess.DEVNULL)

    threading.Thread(target=discard, daemon=True).start()
    try:
        return run(*command)
    finally:
        done.set()


def measure(warpwave: str, generate: Path, kernels: int) -> dict[str, Run]:
    with tempfile.TemporaryDirectory() as scratch:
        journal, capture, page, traces = (Path(scratch, name) for name in ("j", "c", "p.html", "t"))
        run(generate, journal, kernels)
        runs = {"conversion": run(warpwave, "export", journal, "--to", "capture", "-o", capture)}
        shutil.rmtree(journal)
        # A kernel takes about 35 microseconds, so this is near the middle of the run.
        start_ms = kernels * 17 // 1000
        window = ["--start", f"{start_ms}ms", "--end", f"{start_ms + 100}ms"]
        jobs: dict[str, list[object]] = {
            "report": ["report", capture, "--format", "json"],
            WINDOW: ["report", capture, *window],
            "operators": ["operators", capture],
            "diff": ["diff", capture, capture],
            "report --html": ["report", capture, "--html", page],
        }
        runs |= {job: run(warpwave, *words) for job, words in jobs.items()}
        traces.mkdir()
        export = ["export", capture, "--to", "pftrace", "-o", traces / "run.pftrace"]
        runs["Perfetto"] = run_discarding(traces, warpwave, *export)
    assert json.loads(runs["report"].output)["kernel_count"] >= kernels
    return runs


def main(warpwave: str, count: str = "10_000_000") -> None:
    kernels, generate, misses = int(count), generator(), []
    small, large = (measure(warpwave, generate, size) for size in (kernels, 10 * kernels))
    print(f"| Job | {kernels:,} kernels | {10 * kernels:,} | Growth |\n|---|---|---|---:|")
    for job, result in large.items():
        growth = result.wall_s / small[job].wall_s
        print(f"| {job} | {small[job]} | {result} | {growth:.1f} |")
        if result.peak_mib > LIMIT_MIB or growth > LIMIT_GROWTH:
            misses.append(job)
    limits_s = {"report": 10 * kernels * REPORT_LIMIT_NS / 1e9, WINDOW: WINDOW_LIMIT_S}
    misses += [job for job, limit_s in limits_s.items() if large[job].wall_s > limit_s]
    if misses:
        sys.exit(f"past a limit: {', '.join(misses)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
