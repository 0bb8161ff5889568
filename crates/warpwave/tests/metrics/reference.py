"""The right values of cells that rocprof-compute gets wrong, worked out without warpwave.

It evaluates AMD's own formulas, with their known mistakes corrected, on the mean over the passes.
Usage: reference.py DATA WORKLOAD [-n UNIT] [-k ROW...] [-d ID...] < lines of "ID,COLUMN"
"""

import argparse
import csv
import math
import operator
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path


class Vector(list):
    """A value for each dispatch."""


def divide(a, b):
    return a / b if b else math.nan if a == 0 else math.inf


def elementwise(function):
    def apply(a, b):
        size = len(a if isinstance(a, Vector) else b)
        sides = [side if isinstance(side, Vector) else [side] * size for side in (a, b)]
        return Vector(map(function, *sides))

    return apply, lambda b, a: apply(a, b)


OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "truediv": divide}
for name, function in OPERATORS.items():
    for prefix, method in zip(["", "r"], elementwise(function)):
        setattr(Vector, f"__{prefix}{name}__", method)


def over_dispatches(function):
    def apply(values):
        known = [value for value in values if not math.isnan(value)]
        return function(known) if known else math.nan

    return apply


FUNCTIONS = {
    "SUM": over_dispatches(math.fsum),
    "AVG": over_dispatches(statistics.fmean),
    "MIN": over_dispatches(min),
    "MAX": over_dispatches(max),
    "STD": over_dispatches(lambda known: statistics.stdev(known) if len(known) > 1 else 0),
    "ROUND": round,
    "TO_INT": int,
}


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def load(folder):
    """By dispatch id: what each pass found for each counter and for `duration`, and the kernel."""
    found, kernels = defaultdict(lambda: defaultdict(list)), {}
    joined = folder / "pmc_perf.csv"
    for path in [joined] if joined.exists() else folder.glob("results_*.csv"):
        timed = set()
        for row in read(path):
            dispatch = int(row["Dispatch_ID"])
            kernels[dispatch] = row["Kernel_Name"]
            if "Counter_Name" not in row:
                for end in ("Start", "End"):
                    found[dispatch][end].append(float(row[f"{end}_Timestamp"]))
            elif dispatch not in timed:
                timed.add(dispatch)
                start, end = (float(row[f"{end}_Timestamp"]) for end in ("Start", "End"))
                found[dispatch]["duration"].append(end - start)
            if "Counter_Name" not in row:
                for name, value in row.items():
                    if re.match("SQ|T[ADC]|GRBM|SPI|CP", name):
                        found[dispatch][name].append(float(value))
                continue
            if path == joined:
                found[dispatch][row["Counter_Name"]].clear()
            found[dispatch][row["Counter_Name"]].append(float(row["Counter_Value"]))
    for path in folder.glob("SQ*.csv"):
        for row in read(path):
            if "SQ_ACCUM_PREV_HIRES" in row:
                level = found[int(row["Dispatch_ID"])][f"{path.stem}_ACCUM"]
                level.append(float(row["SQ_ACCUM_PREV_HIRES"]))
    rows = {d: {n: statistics.mean(v) for n, v in found[d].items()} for d in sorted(found)}
    for row in rows.values():
        if "Start" in row:
            row["duration"] = row["End"] - row["Start"]
    return rows, kernels


def impute(rows):
    """The launches of one kernel, each of which took one of 20 groups of counters."""
    earlier = {}
    if len(rows) < 20:
        rows[:] = [{"duration": row["duration"]} for row in rows]
    for start in range(0, len(rows), 20):
        turn = rows[start : start + 20]
        later = {}
        for row in reversed(turn):
            later.update(row)
            row.update(later)
        for row in turn:
            earlier.update(row)
            row.update(earlier)


def select(folder, arguments):
    rows, kernels = load(folder)
    by_kernel = defaultdict(list)
    for dispatch, row in rows.items():
        if not arguments.d or dispatch in arguments.d:
            by_kernel[kernels[dispatch]].append(row)
    config = folder / "profiling_config.yaml"
    if config.exists() and "iteration_multiplexing: kernel" in config.read_text():
        for launches in by_kernel.values():
            impute(launches)
    ranked = sorted(by_kernel.values(), key=lambda own: -sum(row["duration"] for row in own))
    return [row for at in arguments.k or range(len(ranked)) for row in ranked[at]]


def scope(folder, rows, unit):
    facts = read(folder / "sysinfo.csv")[0]
    names = {name: float(text) for name, text in facts.items() if re.fullmatch(r"[\d]+", text)}
    for name in set().union(*rows):
        column = Vector(row.get(name, math.nan) for row in rows)
        if channel := re.fullmatch(r"(\w+)\[(\d+)\]", name):
            names.setdefault(channel[1], {})[int(channel[2])] = column
        else:
            names[name] = column
    for name in ("SQ_WAVES", "GRBM_GUI_ACTIVE"):
        names.setdefault(name, names.get(f"{name}_sum", math.nan))
    cycles = names["GRBM_GUI_ACTIVE"] / names.get("num_xcd", 1)
    names["GRBM_GUI_ACTIVE_PER_XCD"] = cycles
    names["denom"] = {
        "per_kernel": Vector([1] * len(rows)),
        "per_wave": names["SQ_WAVES"],
        "per_cycle": cycles,
        "per_second": names["duration"] / 1e9,
    }[unit]
    if "max_mclk" in names:
        names["hbmBandwidth"] = names["max_mclk"] / 1000 * 32 * names["num_memory_channels"]
    if "SQ_BUSY_CU_CYCLES" in names:
        busy, most = (
            round(4 * FUNCTIONS["SUM"](names["SQ_BUSY_CU_CYCLES"]) / FUNCTIONS["SUM"](cycles)),
            names["max_waves_per_cu"],
        )
        names["numActiveCUs"] = int(min(busy / most * 8 + min(busy % most, 8), names["cu_per_gpu"]))
    return facts["gpu_arch"], {**names, **FUNCTIONS}


def corrected(cell, channels):
    formula = cell["formula"].replace("End_Timestamp - Start_Timestamp", "duration")
    formula = formula.replace("$", "").replace("16834", "16384")
    if cell["metric"] in ("sL1D Lat", "IL1 Lat"):
        return formula.replace("100 * ", "")
    if cell["column"] == "Max":
        formula = formula.replace("MIN(", "MAX(")
    if cell["metric_id"] == "18.1.0":
        hits, misses = (
            "+".join(f"TCC_{kind}[{at}]" for at in range(channels)) for kind in ("HIT", "MISS")
        )
        if cell["column"] == "Avg":
            return f"100 * SUM({hits}) / SUM({hits} + {misses})"
        statistic = {"Std Dev": "STD", "Min": "MIN", "Max": "MAX"}[cell["column"]]
        return f"100 * {statistic}(({hits}) / ({hits} + {misses}))"
    return formula


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("workload", type=Path)
    parser.add_argument("-n", default="per_kernel")
    parser.add_argument("-k", type=int, nargs="+")
    parser.add_argument("-d", type=int, nargs="+")
    arguments = parser.parse_args()
    architecture, names = scope(
        arguments.workload, select(arguments.workload, arguments), arguments.n
    )
    formulas = {
        (cell["metric_id"], cell["column"]): cell
        for cell in read(arguments.data / "metric-formulas.csv")
        if architecture in cell["architectures"].split()
    }
    times = {"Sum(ns)": sum, "Mean(ns)": statistics.fmean, "Median(ns)": statistics.median}

    def value(metric, column):
        if metric == "0.1.0":
            return times[column](names["duration"])
        if column == "Percent of Peak":
            return 100 * divide(value(metric, "Avg"), value(metric, "Peak"))
        try:
            return eval(corrected(formulas[metric, column], int(names["total_l2_chan"])), names)
        except (NameError, ZeroDivisionError):
            return math.nan

    for metric, column in csv.reader(sys.stdin):
        print(value(metric, column))


if __name__ == "__main__":
    main()
