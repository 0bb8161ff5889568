"""Counts and totals of a trace, by the standard library alone and with no code of warpwave's.

Usage: totals.py FILE... Prints, for each, `table|count|total` for the tables that have rows.
"""

import csv
import gzip
import io
import json
import sqlite3
import sys
import tempfile
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

KINETO_TABLES = {
    "kernel": "kernels",
    "cuda_runtime": "api_calls",
    "cuda_driver": "api_calls",
    "gpu_memcpy": "copies",
    "gpu_memset": "memsets",
    "user_annotation": "markers",
}
CSV_TABLES = {
    "KERNEL_DISPATCH": "kernels",
    "MEMORY_COPY": "copies",
    "MEMORY_ALLOCATION": "allocations",
    "SCRATCH_MEMORY": "allocations",
    "MARKER_CORE_API": "markers",
}
SPAN = "SELECT end - start FROM "
# By a table that only that kind of database has.
QUERIES = {
    "StringIds": {
        "kernels": SPAN + "CUPTI_ACTIVITY_KIND_KERNEL",
        "copies": SPAN + "CUPTI_ACTIVITY_KIND_MEMCPY",
        "memsets": SPAN + "CUPTI_ACTIVITY_KIND_MEMSET",
        "api_calls": SPAN + "CUPTI_ACTIVITY_KIND_RUNTIME",
        "markers": SPAN + "NVTX_EVENTS",
    },
    "KERN": {"kernels": "SELECT DurationNs FROM KERN"},
    "rocpd_api_ops": {
        "kernels": SPAN + "op WHERE opType = 'KernelExecution'",
        "copies": SPAN + "op WHERE opType LIKE 'Copy%'",
        "memsets": SPAN + "op WHERE opType = 'FillBuffer'",
        "api_calls": SPAN + "api",
    },
    "rocpd_region": {
        "kernels": SPAN + "kernels",
        "copies": SPAN + "memory_copies",
        "api_calls": SPAN + "regions WHERE category != 'rocm_marker_api'",
        "markers": SPAN + "regions WHERE category = 'rocm_marker_api'",
        "allocations": SPAN + "rocpd_memory_allocate",
        "counter_samples": "SELECT value FROM rocpd_pmc_event "
        "WHERE pmc_id IN (SELECT id FROM rocpd_info_pmc WHERE target_arch = 'GPU')",
    },
}


def database(content):
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        connection = sqlite3.connect(file.name)
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
        for table, sql in next(QUERIES[name] for name in names if name in QUERIES).items():
            yield from ((table, value) for (value,) in connection.execute(sql))


def document(content):
    root = json.loads(content, parse_float=Decimal)
    for event in root.get("traceEvents", []):
        if event.get("cat") in KINETO_TABLES:
            yield KINETO_TABLES[event["cat"]], event["dur"] * 1000
        elif event.get("cat") == "cuda_profiler_range":
            # Its times are made up.
            yield "kernels", 0
            yield from (("counters", value) for value in event["args"].values())
        elif event["name"] == "[memory]":
            yield "allocations", 0
    for process in root.get("rocprofiler-sdk-tool", []):
        lists = {name: rows for name, rows in process["buffer_records"].items() if rows}
        for row in lists.pop("kernel_dispatch"):
            yield "kernels", row["end_timestamp"] - row["start_timestamp"]
        yield from (("pc_samples", 1) for _ in lists.pop("pc_sample_stochastic", []))
        assert not lists, list(lists)


def sheet(content):
    dispatches = {}
    for row in csv.DictReader(io.StringIO(content.decode())):
        if "Sample_Timestamp" in row:
            yield "pc_samples", 1
        elif "BeginNs" in row:
            yield "kernels", int(row["DurationNs"])
        else:
            duration = int(row["End_Timestamp"]) - int(row["Start_Timestamp"])
            if "Counter_Name" in row:
                dispatches[row["Process_Id"], row["Dispatch_Id"]] = duration
                yield "counters", Decimal(row["Counter_Value"])
            else:
                yield CSV_TABLES.get(row.get("Kind") or row["Domain"], "api_calls"), duration
    yield from (("kernels", duration) for duration in dispatches.values())


def totals(path):
    content = path.read_bytes()
    if path.suffix == ".gz":
        content = gzip.decompress(content)
    reader = {b"S": database, b"{": document}.get(content.lstrip()[:1], sheet)
    values = defaultdict(list)
    for table, value in reader(content):
        values[table].append(value)
    return [f"{table}|{len(rows)}|{round(sum(rows))}" for table, rows in sorted(values.items())]


print(json.dumps([totals(Path(path)) for path in sys.argv[1:]]))
