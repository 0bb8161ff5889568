"""What `record --budget` costs, and whether its report equals that of a whole recording.

For the cost, the processes take short turns, and all their steps count, in windows or not.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from statistics import mean

from recording import record
from turns import HERE, Trainer, take_turns

# Processes of one kind can differ by as much as the budget.
COPIES = 3
BUDGET = ["--budget", "1%"]


def cost(warpwave: str, mode: str, seconds: float) -> None:
    def trainer(front: list[str]) -> Trainer:
        return Trainer(mode, "small", front, options=["--mean", "--mode", mode])

    captures = [f"{mode}-budget-{copy}" for copy in range(COPIES)]
    alone = [trainer([]) for _ in captures]
    budgeted = [trainer(record(warpwave, "-q", *BUDGET, capture=name)) for name in captures]
    players = [player for pair in zip(alone, budgeted) for player in pair]
    take_turns(players, 10, 3)
    turns: dict[Trainer, list[float]] = {player: [] for player in players}
    started = time.monotonic()
    while time.monotonic() < started + seconds:
        for player in players:
            turns[player].append(player.take_turn(10))
    alone_ms, budgeted_ms = ([mean(turns[one]) for one in kind] for kind in (alone, budgeted))
    print(f"{mode}: {mean(budgeted_ms) / mean(alone_ms):.4f}x under the budget")
    for name, times in [("alone", alone_ms), ("budget", budgeted_ms)]:
        print(f"  mean steps, {name}:", *(f"{each:.3f}" for each in times), "ms")
    for player in players:
        player.finish()


def agreement(warpwave: str, mode: str, steps: int) -> None:
    """They run at once, to drift alike, and without pauses, which would be a finding."""
    train = [sys.executable, str(HERE / "training.py"), mode, f"--steps={steps}"]
    kinds = {f"{mode}-sample": BUDGET, f"{mode}-whole": []}
    fronts = [record(warpwave, "-q", *flags, capture=name) for name, flags in kinds.items()]
    for child in [subprocess.Popen([*front, *train]) for front in fronts]:
        child.wait()
    for name in kinds:
        report = json.loads(subprocess.check_output([warpwave, "report", name, "--format", "json"]))
        found, rules = report["steps"], [finding["rule"] for finding in report["findings"]]
        print(f"{name}: median {found['median_ns'] / 1e6:.3f} ms of {found['count']}, {rules}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave")
    parser.add_argument("names", nargs="+", choices=["cost", "agreement"])
    parser.add_argument("--mode", choices=["eager", "graph"], default="eager")
    parser.add_argument("--seconds", type=float, default=120, help="of the cost")
    parser.add_argument("--steps", type=int, default=3000, help="of the agreement")
    arguments = parser.parse_args()
    if "cost" in arguments.names:
        cost(arguments.warpwave, arguments.mode, arguments.seconds)
    if "agreement" in arguments.names:
        agreement(arguments.warpwave, arguments.mode, arguments.steps)


if __name__ == "__main__":
    main()
