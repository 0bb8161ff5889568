"""Runs a command and says what it cost."""

import os
import subprocess
import time
from typing import NamedTuple


class Run(NamedTuple):
    output: str
    wall_s: float
    cpu_s: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s wall, {self.cpu_s:.2f} s CPU, {self.peak_mib:.0f} MiB"


def run(*command: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    wall_s = time.perf_counter() - start
    return Run(output, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
