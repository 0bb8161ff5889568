"""One run of everything that PyTorch's observer must get right. Only float64 products launch."""

import os

import double
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 16)

    def forward(self, x):
        return self.up(x).relu()  # up


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block()])
        self.head = nn.Parameter(torch.ones(16, 2))

    def forward(self, x):
        return self.blocks[0](x) @ self.head  # head


double.start()
net, x = Net().double(), torch.ones(4, 8, dtype=torch.float64)
for _ in range(3):
    net(x).sum().backward()  # step

with torch.profiler.record_function("scoring"):
    torch.mm(x, x.T)  # annotated

with torch.no_grad():
    nn.Sequential(Block().double())(x)

torch.linalg.multi_dot([x, x.T])  # list

double.begin_capture()
torch.mm(x.T, x)  # captured
double.end_capture()
for _ in range(40):
    double.replay()

# As a data loader's worker: its operators must neither hang nor add rows.
if os.fork() == 0:
    x.relu().sum()
    os._exit(0)
assert os.wait()[1] == 0
double.synchronize()
