"""Holds `hotspots` against AMD's tables for the real traces in rocprof-trace-decoder's source.

Usage: python tests/gpu/rocm/thread_traces.py WARPWAVE LIBRARY_FOLDER SOURCE_FOLDER [CAPTURE...]

It needs no GPU, but an llvm-objdump that knows gfx950 and gfx1201.
"""

import csv
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

WARPWAVE, LIBRARY, SOURCE = (Path(path).resolve() for path in sys.argv[1:4])
VALUES = {"hits": "Hitcount", "latency": "Latency", "stall": "Stall", "idle": "Idle"}


def totals(rows, code_object, offset, columns):
    found = Counter()
    for row in rows:
        for value, column in columns.items():
            found[int(row[code_object]), int(row[offset], 0), value] += int(row[column])
    return +found


def matches(archive):
    name = archive.name.removesuffix(".tar.gz")
    tables = (SOURCE / "test/control" / name).glob("*.csv")
    rows = (row for table in tables for row in csv.DictReader(table.read_text().splitlines()))
    expected = totals(rows, "CodeObj", "Vaddr", VALUES)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
        view = ["--thread-trace", "--view", "instructions", "--format", "csv"]
        environment = {**os.environ, "ROCPROF_ATT_LIBRARY_PATH": str(LIBRARY)}
        command = [WARPWAVE, "hotspots", folder, *view]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
    rows = csv.DictReader(done.stdout.splitlines())
    found = totals(rows, "code_object", "offset", {value: value for value in VALUES})
    wrong = sorted(key for key in {*found, *expected} if found[key] != expected[key])
    count = sum(key[2] == "hits" for key in expected)
    is_right = count > 0 and not wrong
    print(f"{'pass' if is_right else 'FAIL'} {name}: {count} instructions", flush=True)
    for key in wrong[:5]:
        print(f"  {key}: {found[key]} is not {expected[key]}")
    print("" if is_right else done.stderr, end="")
    return is_right


def main():
    names = sys.argv[4:] or ["*"]
    archives = [path for name in names for path in (SOURCE / "test/data").glob(f"{name}.tar.gz")]
    results = [matches(archive) for archive in sorted(archives)]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(not (results and all(results)))


main()
