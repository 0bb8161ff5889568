"""What `record --budget` costs, and whether its report equals that of a whole recording.

The processes take short turns, and all their steps count, in windows or not.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from statistics import mean

from turns import Trainer, take_turns

# Processes of one kind can differ by as much as the budget.
COPIES = 3


def cost(warpwave: str, mode: str, seconds: float) -> None:
    def trainer(name: str, *flags: str) -> Trainer:
        record = [warpwave, "record", "-q", "--force", "-o", f"{mode}-{name}", *flags, "--"]
        return Trainer(name, "small", record if flags else [], options=["--mean", "--mode", mode])

    alone = [trainer(f"alone-{copy}") for copy in range(COPIES)]
    budgeted = [trainer(f"budget-{copy}", "--budget", "1%") for copy in range(COPIES)]
    players = [player for pair in zip(alone, budgeted) for player in pair]
    whole = trainer("whole", "--delay", "0s")
    take_turns([whole, *players], 10, 3)
    turns: dict[Trainer, list[float]] = {player: [] for player in players}
    rounds, started = 0, time.monotonic()
    while time.monotonic() < started + seconds:
        # The whole recording needs only as many steps as the sample gets.
        if rounds % 16 == 0:
            whole.take_turn(10)
        for player in players:
            turns[player].append(player.take_turn(10))
        rounds += 1
    alone_ms, budgeted_ms = ([mean(turns[one]) for one in kind] for kind in (alone, budgeted))
    print(f"{mode}: {mean(budgeted_ms) / mean(alone_ms):.4f}x under the budget, in {rounds} rounds")
    for name, times in [("alone", alone_ms), ("budget", budgeted_ms)]:
        print(f"  mean steps, {name}:", *(f"{each:.3f}" for each in times), "ms")
    for player in [*players, whole]:
        player.finish()
    for name in [player.mode for player in [*budgeted, whole]]:
        words = [warpwave, "report", f"{mode}-{name}", "--format", "json"]
        report = json.loads(subprocess.check_output(words))
        steps, rules = report["steps"], [finding["rule"] for finding in report["findings"]]
        print(f"  {name}: median {steps['median_ns'] / 1e6:.3f} ms of {steps['count']}, {rules}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwave")
    parser.add_argument("modes", nargs="+", choices=["eager", "graph"])
    parser.add_argument("--seconds", type=float, default=120)
    arguments = parser.parse_args()
    for mode in arguments.modes:
        cost(arguments.warpwave, mode, arguments.seconds)


if __name__ == "__main__":
    main()
