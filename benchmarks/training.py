"""The training step of `train_step.py`, run eagerly, compiled, or replayed from a CUDA graph."""

import argparse
from typing import Callable

import torch
from torch import nn
from train_step import SIZES, VOCABULARY, Block

MODES = ["eager", "compile", "graph"]


def make_step(size: str, mode: str) -> Callable[[], None]:
    torch.manual_seed(0)
    width, heads, layers, length, batch = SIZES[size]
    blocks = [Block(width, heads) for _ in range(layers)]
    model = nn.Sequential(nn.Embedding(VOCABULARY, width), *blocks, nn.Linear(width, VOCABULARY))
    model.to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), capturable=mode == "graph")
    tokens = torch.randint(VOCABULARY, (batch, length), device="cuda")
    if mode == "compile":
        model.compile()

    def step() -> None:
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()

    return captured(step) if mode == "graph" else step


def captured(step: Callable[[], None]) -> Callable[[], None]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()
    step = make_step("small", arguments.mode)
    for _ in range(arguments.steps):
        step()
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
