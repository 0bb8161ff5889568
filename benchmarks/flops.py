"""FLOPs from shapes against TraceLens's report: flops.py WARPWAVE TRACE…

TraceLens (github.com/AMD-AGI/TraceLens) must be importable. The traces are torch.profiler's, with
shapes. Both tools are timed from their start, and each gets the best of three runs.
"""

import ast
import csv
import io
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import Run, run

REPORT = "TraceLens.Reporting.generate_perf_report_pytorch"
CATEGORIES = {"GEMM": "matmul", "CONV": "convolution", "SDPA": "attention", "NORM": "normalization"}
RUNS = 3

Row = dict[str, str]


def best(*command: object) -> Run:
    return min((run(*command) for _ in range(RUNS)), key=lambda one: one.wall_s)


def subject(category: str, operator: str, shapes: object) -> tuple[str, str]:
    """The tools count these at different levels of their wrappers, and the rest at the same."""
    if category in CATEGORIES.values():
        return category, ""
    return operator, json.dumps(shapes)


def ours(rows: list[Row]) -> Counter[tuple[str, str]]:
    flops: Counter[tuple[str, str]] = Counter()
    for row in rows:
        if row["flops"]:
            key = subject(row["category"], row["operator"], json.loads(row["shapes"]))
            flops[key] += int(row["flops"])
    return flops


def theirs(rows: list[Row]) -> Counter[tuple[str, str]]:
    flops: Counter[tuple[str, str]] = Counter()
    for row in rows:
        if row.get("GFLOPS"):
            category = CATEGORIES.get(row["op category"].split("_")[0], "")
            key = subject(category, row["name"], ast.literal_eval(row["Input Dims"]))
            flops[key] += round(float(row["GFLOPS"]) * 1e9) * int(row["operation_count"])
    return flops


def compare(warpwave: str, trace: Path) -> None:
    own = best(warpwave, "operators", trace, "--view", "flops", "--format", "csv")
    with tempfile.TemporaryDirectory() as folder:
        report = [sys.executable, "-W", "ignore", "-m", REPORT, "--profile_json_path", trace]
        peer = best(*report, "--output_xlsx_path", Path(folder, "report.xlsx"))
        as_csv = run(*report, "--output_csvs_dir", folder)
        with Path(folder, "unified_perf_summary.csv").open() as file:
            expected = theirs(list(csv.DictReader(file)))
    found = ours(list(csv.DictReader(io.StringIO(own.output))))
    print(f"{trace.parent.name}/{trace.name}: {peer.wall_s / own.wall_s:.0f} times as fast")
    print(f"  warpwave: {own}\n  TraceLens: {peer}\n  TraceLens, as CSV: {as_csv}")
    print(f"  all FLOPs: {found.total() / max(expected.total(), 1) - 1:+.2%}")
    for name in sorted({name for name, _ in expected}):
        keys = [key for key in expected if key[0] == name]
        mine, other = (sum(side[key] for key in keys) for side in (found, expected))
        if name in CATEGORIES.values() or abs(mine - other) > 0.02 * other:
            print(f"  {name}: {mine:.4g} and {other:.4g}, {mine / max(other, 1) - 1:+.2%}")


if __name__ == "__main__":
    csv.field_size_limit(sys.maxsize)
    for path in sys.argv[2:]:
        compare(sys.argv[1], Path(path))
