"""How fast `query` is, beside DuckDB on the same files.

Usage: query.py WARPWAVE [KERNELS]. Needs numpy, pyarrow and duckdb, and no GPU: the capture is
generated. DuckDB's CPU time is that of the query alone, without starting Python; warpwave's is that
of the whole command. The two must give the same rows.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from report import generate
from timing import run

ROUNDS = 5
QUERIES = {
    "group by": "select name, count(*), sum(duration_ns) from kernels group by name order by 1",
    "join with calls": """select a.name, count(*), sum(k.start_ns - a.end_ns) from kernels k
        join api_calls a on a.correlation_id = k.correlation_id group by a.name order by 1""",
    "join with operators": """select o.name, count(*), sum(k.duration_ns) from kernels k
        join attributions a using (pid, correlation_id)
        join operators o on o.pid = a.pid and o.id = a.operator_id group by o.name order by 1""",
    "median": "select name, median(duration_ns) from kernels group by name order by 1",
}


def duckdb_query(capture: str, sql: str) -> None:
    import duckdb

    database = duckdb.connect(config={"threads": len(os.sched_getaffinity(0))})
    for path in Path(capture).glob("*/*.parquet"):
        numbered = ", file_row_number as id" if path.stem == "operators" else ""
        database.execute(f"create view {path.stem} as select *{numbered} from '{path}'")
    start = time.process_time()
    rows = database.execute(sql).fetchall()
    print(json.dumps({"cpu_s": time.process_time() - start, "rows": rows}))


def compare(warpwave: str, capture: Path, title: str, sql: str) -> None:
    ours, peers, peers_s = [], [], []
    for _ in range(ROUNDS):
        ours.append(run(warpwave, "query", capture, sql, "--format", "json"))
        peers.append(run(sys.executable, __file__, "duckdb", capture, sql))
        answer = json.loads(peers[-1].output)
        assert [list(row.values()) for row in json.loads(ours[-1].output)] == answer["rows"], sql
        peers_s.append(answer["cpu_s"])
    our_s, peer_s = statistics.median(one.cpu_s for one in ours), statistics.median(peers_s)
    our_mib, peer_mib = (max(one.peak_mib for one in runs) for runs in (ours, peers))
    print(
        f"{title}: warpwave {our_s:.2f} s CPU, {our_mib:.0f} MiB; "
        f"DuckDB {peer_s:.2f} s CPU, {peer_mib:.0f} MiB; ratio {our_s / peer_s:.2f}"
    )


def main(warpwave: str, kernels: str = "7000000") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        generated, capture = Path(scratch, "generated"), Path(scratch, "capture")
        # In a process of its own, since a child's peak memory starts from its parent's.
        run(sys.executable, __file__, "generate", generated, kernels)
        # So that the files are as warpwave writes them.
        run(warpwave, "export", generated, "--to", "capture", "-o", capture)
        for title, sql in QUERIES.items():
            compare(warpwave, capture, title, sql)


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(Path(sys.argv[2]), int(sys.argv[3]), with_operators=True)
    elif sys.argv[1] == "duckdb":
        duckdb_query(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
