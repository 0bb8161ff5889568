"""The Python module against the `warpwave` command, on stored captures."""

import html.parser
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import warpwave

REPOSITORY = Path(__file__).parents[2]
STORED = REPOSITORY / "crates/warpwave/tests/project/format-1"
PLANTED = REPOSITORY / "tests/gpu/planted/captures"
SLOW, FIXED = PLANTED / "gpt2-gelu-planted", PLANTED / "gpt2-gelu-fixed"
BY_NAME = "select name, count(*) as n, sum(duration_ns) as ns from kernels group by name order by 1"


def command(*words):
    words = ["warpwave", *map(str, words), "--format", "json"]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


def rows(table):
    return pyarrow.table(table).to_pylist()


def kernel_count(path):
    return rows(warpwave.load(path).query("select count(*) as n from kernels"))[0]["n"]


class Verbs(unittest.TestCase):
    def test_report_equals_the_json(self):
        self.assertEqual(warpwave.load(SLOW).report(), command("report", SLOW))
        self.assertEqual(
            warpwave.load(SLOW, start="50ms").report(kernel=["nvjet", "elementwise"]),
            command("report", SLOW, "--start", "50ms", "-k", "nvjet", "elementwise"),
        )

    def test_each_method_has_the_rows_of_its_verb(self):
        counted, sampled = STORED / "counted", STORED / "sampled"
        run = warpwave.Run
        for table, words in [
            (run(SLOW).steps(), ["steps", SLOW]),
            (run(SLOW).operators(), ["operators", SLOW]),
            (run(SLOW).operators("*mm*", view="tree"), ["operators", SLOW, "*mm*", "--view=tree"]),
            (run(SLOW).diff(run(FIXED)), ["diff", SLOW, FIXED]),
            (run(SLOW).ranks(), ["ranks", SLOW]),
            (run(counted).metrics(per_kernel=True), ["metrics", counted, "--per-kernel"]),
            (run(counted).roofline(view="metrics"), ["roofline", counted, "--view=metrics"]),
            (run(sampled).hotspots(), ["hotspots", sampled]),
            (run(SLOW).query(BY_NAME), ["query", SLOW, BY_NAME]),
        ]:
            with self.subTest(words[0]):
                self.assertGreater(len(table), 0)
                self.assertEqual(rows(table), command(*words))

    def test_a_column_gets_the_narrowest_type_that_holds_it(self):
        sql = "select 1 as a, 1 as b, 1 as c union all select null, 2.5, 'x'"
        self.assertEqual(
            pyarrow.table(warpwave.load(SLOW).query(sql)).to_pydict(),
            {"a": [1, None], "b": [1.0, 2.5], "c": ["1", "x"]},
        )

    def test_an_incomplete_run_warns(self):
        with self.assertWarnsRegex(UserWarning, "killed"):
            run = warpwave.load(STORED / "killed")
        self.assertRegex(" ".join(run.ranks().notes), "killed")

    def test_errors_name_their_cause(self):
        run = warpwave.load(SLOW)
        for kind, words, call in [
            (warpwave.Error, "nowhere", lambda: warpwave.load("nowhere")),
            (warpwave.Error, "no such column: nme", lambda: run.query("select nme from kernels")),
            (warpwave.Error, "reads rows", lambda: run.query("attach 'copy.db' as copy")),
            (warpwave.Error, "no PC samples", run.hotspots),
            (ValueError, "no table kernel; .* kernels", lambda: run.table("kernel")),
            (ValueError, "no column nme; .*name", lambda: run.table("kernels", "nme")),
            (ValueError, "(?s)'trees'.*tree", lambda: run.operators(view="trees")),
            (ValueError, "such as 1.5s", lambda: warpwave.load(SLOW, start="soon")),
            (ValueError, "same start", lambda: run.diff(warpwave.load(FIXED, end="1s"))),
        ]:
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                call()

    def test_a_notebook_gets_the_page_in_a_frame(self):
        tags = []
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.feed(warpwave.load(STORED / "sampled")._repr_html_())
        [(tag, attributes)] = tags
        self.assertEqual((tag, attributes["sandbox"]), ("iframe", "allow-scripts"))
        self.assertIn("<title>warpwave report</title>", attributes["srcdoc"])


class Tables(unittest.TestCase):
    def test_a_table_has_the_rows_of_sql(self):
        run = warpwave.Run(STORED / "counted")
        for name in ["kernels", "counters", "operators", "api_calls", "copies", "processes"]:
            with self.subTest(name):
                expected = command("query", run.path, f"select * from {name}")
                self.assertEqual(rows(run.table(name)), expected)
                expected = command("query", run.path, f"select rank, pid from {name}")
                self.assertEqual(rows(run.table(name, ["rank", "pid"])), expected)

    def test_three_libraries_take_a_table_of_many_row_groups(self):
        with tempfile.TemporaryDirectory() as folder:
            export = ["warpwave", "export", SLOW, "--to", "capture", "-o", f"{folder}/run"]
            small = {**os.environ, "WARPWAVE_BATCH_ROWS": "500"}
            subprocess.run(export, env=small, capture_output=True, check=True)
            kernels = warpwave.load(f"{folder}/run").table("kernels", ["name", "duration_ns"])
            expected = {row["name"]: row["ns"] for row in command("query", SLOW, BY_NAME)}
            self.assertGreater(pyarrow.table(kernels)["name"].num_chunks, 2)
            frame = pandas.DataFrame.from_arrow(kernels)
            self.assertEqual(
                frame.groupby("name", observed=False).duration_ns.sum().to_dict(), expected
            )
            self.assertEqual(
                dict(polars.DataFrame(kernels).group_by("name").sum().rows()), expected
            )
            sums = duckdb.sql("select name, sum(duration_ns) from kernels group by name")
            self.assertEqual(dict(sums.fetchall()), expected)

    def test_readers_share_an_answers_memory(self):
        answer = warpwave.load(SLOW).query("select start_ns from kernels")
        arrays = [pyarrow.table(answer)[0].chunk(0), polars.DataFrame(answer)["start_ns"]]
        self.assertEqual(*(array.to_numpy().ctypes.data for array in arrays))


class Processes(unittest.TestCase):
    def test_a_forked_child_can_go_on_analysing(self):
        expected = kernel_count(SLOW)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            self.assertEqual(pool.apply_async(kernel_count, [SLOW]).get(timeout=300), expected)

    def test_marking_ranges_loads_no_analyses(self):
        program = "import sys, warpwave.roctx; assert 'warpwave._native' not in sys.modules"
        subprocess.run([sys.executable, "-c", program], check=True)

    def test_the_manuals_examples_run(self):
        page = (REPOSITORY / "docs/python.md").read_text()
        program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
        self.assertIn("warpwave.load", program)
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(SLOW, f"{folder}/run")
            shutil.copytree(FIXED, f"{folder}/faster")
            subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
