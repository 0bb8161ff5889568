"""A program's own clock of its steps, and its side of taking turns on the GPU."""

import json
import os
import sys
import time

WARM_UP = 4


def tell(word, **facts):
    """Reports to record.py, and waits for its answer."""
    print("@", json.dumps({"word": word, **facts}), flush=True)
    sys.stdin.readline()


class Clock:
    """The first step runs beside other programs. All later ones have the machine to themselves."""

    def __init__(self):
        self.marks, self.phases, self.warm_up = [], [], WARM_UP

    def steps(self, count=20):
        for step in range(count):
            self.start_step()
            yield step

    def start_step(self, phase="steady"):
        if len(self.marks) == 1:
            self.release_memory()
            tell("ready")
        self.phases.append("warm-up" if len(self.marks) < self.warm_up else phase)
        self.marks.append(self.mark())

    def finish(self):
        self.marks.append(self.mark())
        step_ns = self.intervals_ns()
        self.release_memory()
        tell("done", warm_up=self.warm_up, phases=self.phases, step_ns=step_ns)

    def release_memory(self):
        pass

    def mark(self):
        return time.perf_counter_ns()

    def intervals_ns(self):
        return [end - start for start, end in zip(self.marks, self.marks[1:])]


class EventClock(Clock):
    """Reads the time on the GPU, since the host may be steps ahead of it."""

    def __init__(self):
        import torch

        super().__init__()
        self.cuda = torch.cuda
        self.cuda.init()

    def release_memory(self):
        self.cuda.synchronize()
        self.cuda.empty_cache()

    def mark(self):
        event = self.cuda.Event(enable_timing=True)
        event.record()
        return event

    def intervals_ns(self):
        self.cuda.synchronize()
        pairs = zip(self.marks, self.marks[1:])
        return [round(start.elapsed_time(end) * 1e6) for start, end in pairs]


class FlopCount(Clock):
    """Counts the second step with `torch.utils.flop_counter`, and ends the program."""

    def start_step(self, phase="steady"):
        from torch.utils.flop_counter import FlopCounterMode

        self.marks.append(None)
        if len(self.marks) == 2:
            self.counter = FlopCounterMode(display=False).__enter__()
        if len(self.marks) == 3:
            counts = self.counter.get_flop_counts()["Global"]
            flops = {str(operator): count for operator, count in counts.items()}
            print("@", json.dumps({"word": "counted", "flops": flops}), flush=True)
            os._exit(0)


def run(cases, clock_class=EventClock):
    """The arguments are a function of `cases`, then `planted`, `fixed` or `count`."""
    name, variant = sys.argv[1:]
    clock = FlopCount() if variant == "count" else clock_class()
    # What a case returns, such as a loader with workers, is shut down after the last step.
    _kept = cases[name](clock, variant != "fixed")
    clock.finish()
