"""A Triton kernel with one planted hot line, marked with the stall that it must show."""

import torch
import triton
import triton.language as tl


@triton.jit
def chase(links, out, steps, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = lanes * 64
    for _ in range(steps):
        at = tl.load(links + at)  # hot: long_scoreboard
    tl.store(out + lanes, at)


links = torch.randperm(1 << 24, device="cuda", dtype=torch.int32)
out = torch.empty(264 * 128, device="cuda", dtype=torch.int32)
for _ in range(10):
    chase[(264,)](links, out, 2000, BLOCK=128)
torch.cuda.synchronize()
