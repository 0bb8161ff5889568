"""Runs the step of `train_step.py` in turns: each input line asks for that many steps.

Step times drift by tens of percent within a minute, so the profilers being compared stay alive and
take short turns, instead of running one after another.
"""

import argparse
import statistics
import sys
import time

import torch
from train_step import peer_profiler
from training import make_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size")
    parser.add_argument("peer")
    arguments = parser.parse_args()
    step = make_step(arguments.size, "eager")

    def timed_step() -> float:
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(5):
        timed_step()
    with peer_profiler(arguments.peer, "peer_profile"):
        for line in sys.stdin:
            print(1e3 * statistics.median(timed_step() for _ in range(int(line))), flush=True)


if __name__ == "__main__":
    main()
