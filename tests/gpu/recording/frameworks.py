"""Small framework programs with known answers. The first argument chooses one."""

import fcntl
import sys
import time
from pathlib import Path


def triton_kernel():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def double_all(pointer):
        places = pointer + tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(places, tl.load(places) * 2)

    values = torch.ones(1024, device="cuda")
    for _ in range(10):
        double_all[(4,)](values)
    print(values[0].item())


def jax_function():
    import jax

    step = jax.jit(lambda x: jax.numpy.tanh(x) * 0.5)
    values = jax.numpy.ones(1 << 20)
    for _ in range(25):
        values = step(values)
    values.block_until_ready()


def graph():
    import torch

    values, replay = torch.zeros(1024, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(replay):
        values += 1
        values += 1
    for _ in range(100):
        replay.replay()
    print(values[0].item())


def graph_after_a_pause():
    """As a server does: capture, warm up, wait for a request, replay."""
    import torch

    values = torch.ones(64, 2048, device="cuda", dtype=torch.bfloat16)
    count, replay = torch.zeros(1, device="cuda", dtype=torch.long), torch.cuda.CUDAGraph()
    largest = count.clone()

    def step():
        waves = values
        for _ in range(6):
            waves = waves.sin() * 2
        largest.copy_(waves.argmax()[None])
        count.copy_(count + 1)

    step()
    with torch.cuda.graph(replay):
        step()
    step()
    torch.cuda.synchronize()
    time.sleep(1)
    replay.replay()
    replay.replay()
    print(count.item())


def data_loader():
    import torch

    total = torch.zeros(4, device="cuda")
    data = torch.utils.data.TensorDataset(torch.ones(64, 4))
    loader = torch.utils.data.DataLoader(data, 1, num_workers=4, persistent_workers=True)
    for _ in range(2):
        for (batch,) in loader:
            total += batch[0].cuda().sin()
    torch.cuda.synchronize()


def own_profiler():
    import torch

    values = torch.ones(1024, device="cuda").sin()
    with torch.profiler.profile() as profile:
        for _ in range(7):
            values = values.cos()
        torch.cuda.synchronize()
    print(sum("cos_kernel" in event.name for event in profile.events()))


def steps():
    """Twenty steps in a range, and under torch.profiler if a path for its trace is given."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "benchmarks"))
    import torch
    from train_step import peer_profiler
    from training import make_step

    # Processes that share the GPU would stretch each other's kernels.
    with open(sys.argv[2], "a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        step = make_step("small", "eager")
        for _ in range(10):
            step()
        torch.cuda.synchronize()
        peer = peer_profiler(*(("torch", sys.argv[3]) if sys.argv[3:] else ("none", "")))
        with peer, torch.cuda.nvtx.range("steps"):
            for _ in range(20):
                step()
            torch.cuda.synchronize()


globals()[sys.argv[1]]()
