"""Has Spark run warpwave's reduction on each task. It knows nothing of what the lines mean.

Usage: spark_driver.py MASTER WARPWAVE TASKS RESULTS
"""

import os
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

try:
    from pyspark import SparkConf, SparkContext, SparkFiles
except ImportError:
    sys.exit(
        f"warpwave: {sys.executable} has no pyspark. Install the cluster's version with "
        "`pip install pyspark==VERSION`, or set PYSPARK_PYTHON to a Python that has it."
    )

# Small enough that a lost executor costs little, large enough to hide Spark's cost per partition.
TASKS_PER_PARTITION = 8
FEWEST_PARTITIONS = 16


def reduce(binary_name: str, tasks: Iterable[bytes]) -> Iterator[bytes]:
    # Spark counts one core for this.
    environment = {**os.environ, "RAYON_NUM_THREADS": "1"}
    command = [SparkFiles.get(binary_name), "reduce-ranks"]
    yield zlib.compress(subprocess.check_output(command, input=b"\n".join(tasks), env=environment))


def main(master: str, binary: str, tasks_path: str, results_path: str) -> None:
    tasks = Path(tasks_path).read_bytes().splitlines()
    partitions = min(len(tasks), max(FEWEST_PARTITIONS, len(tasks) // TASKS_PER_PARTITION))
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = SparkConf().setMaster(master).setAppName("warpwave ranks")
    with SparkContext(conf=settings) as spark:
        spark.addFile(binary)
        work = spark.parallelize(tasks, partitions).mapPartitions(
            partial(reduce, Path(binary).name)
        )
        results = work.collect()
    with open(results_path, "wb") as file:
        file.writelines(map(zlib.decompress, results))


if __name__ == "__main__":
    main(*sys.argv[1:])
