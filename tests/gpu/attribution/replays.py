"""Captures two nodes of one kernel, replays them, and prints how far resident memory grew."""

import sys

import torch


def resident_kib():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))


def replay(count):
    for done in range(count):
        graph.replay()
        if done % 1000 == 0:
            torch.cuda.synchronize()
    torch.cuda.synchronize()


x = torch.zeros(32, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.add_(1)
    x.add_(2)
replays = int(sys.argv[1])
replay(replays // 10)
before = resident_kib()
replay(replays - replays // 10)
print(resident_kib() - before)
