"""Starts a standalone Spark cluster on loopback, and runs `warpwave ranks --spark` on it twice.

Usage: spark_cluster.py WARPWAVE JOB SCRATCH. In the second run, an executor is killed while it has
a task. To hold it there, the executors' Python waits at a gate that this script opens.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyspark

warpwave, job, scratch = sys.argv[1], sys.argv[2], Path(sys.argv[3])
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.executor.cores": "1",
    "spark.executor.memory": "512m",
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    "spark.driver.extraJavaOptions": QUICK,
    "spark.executor.extraJavaOptions": QUICK,
    "spark.local.dir": scratch,
}
(scratch / "spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in SETTINGS.items()))
gated_python = scratch / "python"
gated_python.write_text(f"""#!/bin/sh
touch '{scratch}/executor-'$PPID
while [ ! -e '{scratch}/open' ] && [ -d '{scratch}' ]; do sleep 0.1; done
exec '{sys.executable}' "$@"
""")
gated_python.chmod(0o755)
home = Path(pyspark.__file__).parent
os.environ.update(
    SPARK_HOME=str(home),
    SPARK_CONF_DIR=str(scratch),
    SPARK_LOCAL_IP="127.0.0.1",
    SPARK_DAEMON_JAVA_OPTS=QUICK,
    PYSPARK_DRIVER_PYTHON=sys.executable,
    PYSPARK_PYTHON=str(gated_python),
)
children = []


def start(name, *command):
    with open(scratch / f"{name}.out", "w") as out, open(scratch / f"{name}.err", "w") as err:
        children.append(subprocess.Popen(command, stdout=out, stderr=err, start_new_session=True))
    return children[-1]


def start_daemon(name, *arguments):
    main = f"org.apache.spark.deploy.{name}.{name.title()}"
    ports = ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
    start(name, home / "bin/spark-class", main, *ports, *arguments)


def wait_for(find):
    deadline = time.monotonic() + 300
    while not (found := find()):
        is_alive = all(child.poll() in (None, 0) for child in children)
        if time.monotonic() > deadline or not is_alive:
            sys.exit("\n".join(log.read_text() for log in scratch.glob("*.err")))
        time.sleep(0.1)
    return found


def executors():
    return [int(path.name.split("-")[1]) for path in scratch.glob("executor-*")]


def run(name, master, kills):
    for path in [*scratch.glob("executor-*"), scratch / "open"]:
        path.unlink(missing_ok=True)
    child = start(name, warpwave, "ranks", job, "--format", "csv", "--spark", master)
    busy = wait_for(lambda: len(executors()) >= 2 and executors())
    if kills:
        os.kill(busy[0], signal.SIGKILL)
    (scratch / "open").touch()
    wait_for(lambda: child.poll() == 0)
    stdout, stderr = ((scratch / f"{name}.{ending}").read_text() for ending in ["out", "err"])
    return {"stdout": stdout, "stderr": stderr, "executors": len(busy)}


try:
    start_daemon("master")
    address = r"spark://127\.0\.0\.1:\d+"
    master = wait_for(lambda: re.search(address, (scratch / "master.err").read_text()))[0]
    start_daemon("worker", "--cores", "2", "--memory", "2g", "--work-dir", scratch / "work", master)
    names = ["undisturbed", "disturbed"]
    print(json.dumps({name: run(name, master, name == "disturbed") for name in names}))
finally:
    for child in children:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
