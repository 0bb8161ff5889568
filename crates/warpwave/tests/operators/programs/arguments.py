"""Operators whose arguments shape their work, and some whose arguments change every step."""

import double
import torch

double.start()
images = torch.ones(1, 4, 8, 8, dtype=torch.float64)
weight = torch.ones(6, 2, 3, 3, dtype=torch.float64, requires_grad=True)
torch.conv2d(images, weight, None, 2, (1, 0), 1, 2).sum().backward()

x = torch.ones(4, 4, dtype=torch.float64)
for step in range(2, 22):
    torch.addmm(x, x, x, beta=step, alpha=step / 3)


@torch.library.custom_op("test::attention", mutates_args=())
def attention(inputs: list[torch.Tensor], window: int, scale: float, is_causal: bool) -> None:
    double.launch(b"attention", 1000)


attention([x] * 40, -1, 0.5, True)


class Launching(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs=None):
        double.launch(b"every", 1000)


torch._foreach_zero_([torch.Tensor._make_subclass(Launching, x) for _ in range(100)])
double.synchronize()
