"""Times every verb, export, reader and Python call on real captures, lengthened by repeating them.

Usage: python benchmarks/paths.py WARPWAVE CAPTURE... [--kernels N] [--only WORD...]
Each path runs on N kernels and on ten times as many. Times are CPU time, which a busy machine
changes least. The Python calls are timed if the module can be imported.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow
import pyarrow.compute as compute
import pyarrow.parquet as parquet

MOST_GROWTH = 13
# Below this, starting the program is most of the time.
SHORTEST_JUDGED_S = 0.5
FORMATS = {
    "csv": "",
    "json": ".json",
    "rocpd": ".db",
    "pftrace": ".pftrace",
    "otf2": "",
    "capture": "",
}
READ_BACK = ["csv", "json", "rocpd"]
CALL_IDS = {"operator_calls": ["id", "parent_call_id"], "attributions": ["call_id"]}
BY_NAME = "select name, count(*), sum(duration_ns) from kernels group by name"
TOP_KERNELS = "select * from top_kernels"
DUCKDB = "import duckdb, sys; duckdb.sql(sys.argv[1]).fetchall()"
CALLS = [
    "report()",
    "steps()",
    "table('kernels')",
    "table('api_calls')",
    f"query('{BY_NAME}')",
    "html()",
]
# A table is read only as it is consumed.
CONSUME = "\nimport pyarrow\nfor _ in pyarrow.RecordBatchReader.from_stream(result): pass"


def shifted_columns(name: str, table: pyarrow.Table) -> dict[str, str]:
    """Each column of times or ids, with the kind of distance by which its copies move."""
    kinds = dict.fromkeys(["start_ns", "end_ns", "time_ns", "timestamp_ns"], "time")
    kinds |= {"correlation_id": "correlation", "dispatch_id": "dispatch"}
    kinds |= dict.fromkeys(CALL_IDS.get(name, []), "call")
    return {column: kind for column, kind in kinds.items() if column in table.column_names}


def moved(table: pyarrow.Table, distances: dict[str, int]) -> pyarrow.Table:
    for column, distance in distances.items():
        old = table[column]
        new = compute.add(old, pyarrow.scalar(distance, old.type))
        if column == "correlation_id":
            new = compute.if_else(compute.equal(old, 0), old, new)
        table = table.set_column(table.column_names.index(column), table.field(column), new)
    return table


def repeat(source: Path, folder: Path, kernels: int) -> None:
    (process,) = [path.parent for path in source.glob("*/kernels.parquet")]
    tables = {path.stem: parquet.read_table(path) for path in process.glob("*.parquet")}
    copies = max(kernels // len(tables["kernels"]), 1)
    extents: dict[str, list[int]] = {}
    for name, table in tables.items():
        for column, kind in shifted_columns(name, table).items():
            ends = compute.min_max(table[column]).as_py().values()
            extents.setdefault(kind, []).extend(end for end in ends if end is not None)
    strides = {kind: max(ends) - min(ends) + 1 for kind, ends in extents.items() if ends}
    (folder / "process").mkdir(parents=True)
    shutil.copy(source / "warpwave.json", folder)
    description = json.loads((process / "process.json").read_text())
    description |= {"tables": {}, "footers": {}}
    description["end_ns"] += strides["time"] * (copies - 1)
    for name, table in tables.items():
        columns = shifted_columns(name, table)
        parts = [
            moved(table, {column: copy * strides.get(kind, 0) for column, kind in columns.items()})
            for copy in range(copies if columns else 1)
        ]
        path = folder / "process" / f"{name}.parquet"
        whole = pyarrow.concat_tables(parts).replace_schema_metadata()
        parquet.write_table(whole, path, compression="zstd")
        description["tables"][name] = zlib.crc32(path.read_bytes())
    (folder / "process/process.json").write_text(json.dumps(description))


def paths(warpwave: str, run: Path) -> Iterator[tuple[str, list[object]]]:
    out = run.with_name("out")
    verbs = [["report"], ["steps"], ["ranks"], ["memory"], ["query", BY_NAME]]
    if any(run.glob("*/stack_samples.parquet")):
        verbs += [["stacks"], ["stacks", "--idle", "--view", "folded"]]
    if any(run.glob("*/operator_calls.parquet")):
        verbs += [["operators", "--view", view] for view in ["tree", "kernels", "flops", "folded"]]
    for verb, *flags in verbs:
        yield " ".join([verb, *flags])[:30], [warpwave, verb, run, *flags]
    table = f"'{run}/*/kernels.parquet'"
    yield "query in DuckDB", [sys.executable, "-c", DUCKDB, BY_NAME.replace("kernels", table)]
    yield "report --html", [warpwave, "report", run, "--html", out / "page.html"]
    yield "diff", [warpwave, "diff", run, run]
    for name, ending in FORMATS.items():
        path = out / f"{name}{ending}"
        yield f"export {name}", [warpwave, "export", run, "--to", name, "-o", path]
        if name in READ_BACK:
            yield f"report of {name}", [warpwave, "report", path]
    for verb, *flags in [["summary"], ["convert", "-f", "csv"], ["query", "--query", TOP_KERNELS]]:
        files = ["-i", out / "rocpd.db", "-d", out / verb]
        yield f"rocpd {verb}", [warpwave, "rocpd", verb, *flags, *files]
    if importlib.util.find_spec("warpwave"):
        for call in CALLS:
            script = f"import warpwave; result = warpwave.load('{run}').{call}"
            script += CONSUME * call.startswith("table")
            yield f"Python {call}"[:30], [sys.executable, "-c", script]


def cost(command: list[object]) -> tuple[float, int]:
    """CPU time, and peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["time", "-o", figures.name, "-f", "%U %S %M", *map(str, command)]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        user, system, peak_kib = figures.read().split()
    return float(user) + float(system), int(peak_kib) >> 10


def measure(
    arguments: argparse.Namespace, source: Path, kernels: int
) -> dict[str, tuple[float, int]]:
    with tempfile.TemporaryDirectory() as scratch:
        raw, run = Path(scratch, "raw"), Path(scratch, "run")
        repeat(source, raw, kernels)
        # Only warpwave's own files have the footers by which it reads a part.
        cost([arguments.warpwave, "export", raw, "--to", "capture", "-o", run])
        os.mkdir(run.with_name("out"))
        chosen = [
            it
            for it in paths(arguments.warpwave, run)
            if any(word in it[0] for word in arguments.only)
        ]
        return {name: cost(command) for name, command in chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave")
    parser.add_argument("captures", type=Path, nargs="+")
    parser.add_argument("--kernels", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", default=[""])
    arguments, too_steep = parser.parse_args(), []
    for source in arguments.captures:
        usual, large = (measure(arguments, source, arguments.kernels * times) for times in [1, 10])
        print(source.name)
        for name, (seconds, mib) in large.items():
            growth = seconds / max(usual[name][0], 0.01)
            times = f"{usual[name][0]:6.2f} s {seconds:7.2f} s"
            print(f"  {name:30} {times} {growth:5.1f} times {mib:5} MiB", flush=True)
            too_steep += [name] * (growth > MOST_GROWTH and seconds > SHORTEST_JUDGED_S)
    sys.exit(f"These grow faster than their input: {too_steep}" if too_steep else 0)


if __name__ == "__main__":
    main()
