"""RMSNorm and SwiGLU under torch.compile."""

import torch


@torch.compile
def block(x, weight, gate, up):
    hidden = torch.nn.functional.rms_norm(x, (1024,), weight)
    return torch.nn.functional.silu(hidden @ gate) * (hidden @ up)


shapes = [(4096, 1024), (1024,), (1024, 2048), (1024, 2048)]
inputs = [torch.randn(shape, device="cuda") for shape in shapes]
for _ in range(10):
    block(*inputs)
torch.cuda.synchronize()
