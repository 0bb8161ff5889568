"""Copies, waits and ranges, none of which launches a kernel."""

import ctypes

import double
import torch


@torch.library.custom_op("test::read_back", mutates_args=())
def read_back(x: torch.Tensor) -> None:
    double.driver.cuMemcpyDtoH_v2(None, None, ctypes.c_size_t(4))  # copy


double.start()
weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight])
compiled = torch.compile(lambda x: x.sin() + 1, backend="eager", dynamic=False)
for batch in torch.utils.data.DataLoader(torch.ones(5, 4), 2):  # loader
    compiled(batch)  # compiled
    optimizer.step()  # optimizer
read_back(weight.detach())
double.driver.cuMemsetD8_v2(None, 0, ctypes.c_size_t(4))  # memset
double.launch(b"work", 1000)
double.synchronize()  # wait
