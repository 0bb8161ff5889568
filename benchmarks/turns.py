"""Keeps training processes alive under different profilers, and lets them take turns."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))


class Trainer:
    def __init__(self, mode: str, size: str, prefix: list[str], peer: str = "none") -> None:
        command = [*prefix, sys.executable, str(HERE / "step_turns.py"), size, peer]
        self.mode = mode
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def take_turn(self, steps: int) -> float:
        """The median step, in milliseconds."""
        assert self.child.stdin and self.child.stdout
        print(steps, file=self.child.stdin, flush=True)
        return float(self.child.stdout.readline())

    def pin(self) -> None:
        pid = self.child.pid
        for member in [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
            for thread in os.listdir(f"/proc/{member}/task"):
                os.sched_setaffinity(int(thread), CORES[-4:])

    def finish(self) -> None:
        self.child.communicate()

    def abandon(self) -> None:
        """A peer would take many seconds to write a file that is not needed."""
        self.child.kill()
        self.finish()


def take_turns(trainers: list[Trainer], steps: int, rounds: int) -> dict[str, list[float]]:
    """Each mode's step times, round by round."""
    for trainer in trainers:
        trainer.take_turn(1)
        trainer.pin()
    times: dict[str, list[float]] = {trainer.mode: [] for trainer in trainers}
    for _ in range(rounds):
        for trainer in trainers:
            times[trainer.mode].append(trainer.take_turn(steps))
    return times


def show(times: dict[str, list[float]], base: str = "alone") -> None:
    """Turns of one round are compared, so that drift cancels."""
    for mode, steps in times.items():
        added = median(own - other for own, other in zip(steps, times[base]))
        ratio = median(own / other for own, other in zip(steps, times[base]))
        print(f"  {mode:28} {median(steps):8.3f} ms a step, {added:+8.3f} ms, {ratio:.3f}x {base}")
