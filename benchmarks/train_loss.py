"""Runs train_step.py unchanged, and then prints the loss of each step."""

from typing import Any

import torch
import train_step


def main() -> None:
    losses: list[torch.Tensor] = []
    cross_entropy = torch.nn.functional.cross_entropy

    def keep_loss(*arguments: Any) -> torch.Tensor:
        loss = cross_entropy(*arguments)
        losses.append(loss.detach())
        return loss

    torch.nn.functional.__dict__["cross_entropy"] = keep_loss
    train_step.main()
    print(*(loss.item() for loss in losses))


if __name__ == "__main__":
    main()
