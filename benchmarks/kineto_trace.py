"""Writes a PyTorch profiler trace of any size, laid out as Kineto does it.

The mix of events is that of a real ResNet step: for each kernel five operators, three runtime
calls and four flow events, at about 240 bytes an event.
"""

from pathlib import Path

LAYERS, STEP_MARK = 2000, "@@@@@@"
HOST = '"pid": 2910249, "tid": 2919752'
GPU = '"pid": 0, "tid": 7'
OPERATORS = ["aten::conv2d", "aten::batch_norm", "aten::add_", "aten::relu_", "aten::linear"]
HEADER = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "Generated GPU", "numSms": 108, "warpSize": 32}],
  "distributedInfo": {"backend": "nccl", "rank": 0, "world_size": 1},
  "traceEvents": [
"""
FOOTER = """  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0}
  ]
}
"""


def timestamp(microseconds: int) -> str:
    """Every step takes one second, so its number is six of the digits."""
    return f"4{STEP_MARK}{microseconds:06}.{microseconds * 7 % 1000:03}"


def span(category: str, name: str, place: str, start: int, length: float, arguments: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
        f'    "ts": {timestamp(start)}, "dur": {length:.3f},\n'
        f'    "args": {{\n      {arguments}\n    }}\n  }},\n'
    )


def flow(phase: str, correlation: str, place: str, start: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {correlation}, {place}, "ts": {timestamp(start)},\n'
        f'    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  }},\n'
    )


def layer(number: int) -> str:
    start, external = 10 + number * 490, f'"External id": 1{STEP_MARK}{number:04}'
    names = [OPERATORS[number % 5], "aten::_dispatch", "aten::empty", "aten::view", "aten::_run"]
    periods = [(0, 400), (5, 390), (10, 20), (40, 20), (70, 300)]
    arguments = f'{external},"Record function id": {number}, "Ev Idx": {number}'
    text = "".join(
        span("cpu_op", name, HOST, start + offset, length, arguments)
        for name, (offset, length) in zip(names, periods)
    )
    for call, name in enumerate(["cudaStreamIsCapturing", "cudaGetDevice", "cudaLaunchKernel"]):
        correlation = f"1{STEP_MARK}{number * 3 + call:04}"
        arguments = f'{external},      "cbid": 211, "correlation": {correlation}'
        text += span("cuda_runtime", name, HOST, start + 80 + call * 20, 9.5, arguments)
        text += flow("s" if call == 2 else "f", correlation, HOST, start + 80 + call * 20)
    name = (
        f"void at::native::vectorized_elementwise_kernel<4, at::native::Functor{number % 60}<float,"
        " float, float, at::native::binary_internal::MulFunctor<float> >, at::detail::Array<char*,"
        " 2> >(int, at::native::AUnaryFunctor<float, float, float>, at::detail::Array<char*, 2>)"
    )
    arguments = (
        f'{external},      "queued": 0, "device": 0, "context": 1,      "stream": 7, '
        f'"correlation": {correlation},      "registers per thread": 40,      "shared memory": 400,'
        f'      "blocks per SM": 4.740741,      "warps per SM": 75.851852,      "grid": '
        f'[{512 + number % 60}, 1, 1],      "block": [512, 1, 1],      '
        '"est. achieved occupancy %": 75'
    )
    text += span("kernel", name, GPU, start + 140, 20 + number % 60 * 7.013, arguments)
    return text + flow("f", correlation, GPU, start + 140)


def write(path: Path, size: float) -> int:
    """Returns the number of steps, each of LAYERS kernels."""
    step = span("user_annotation", f"ProfilerStep#1{STEP_MARK}", HOST, 0, 999_000, '"Ev Idx": 0')
    pieces = (step + "".join(map(layer, range(LAYERS)))).encode().split(STEP_MARK.encode())
    steps = 0
    with path.open("wb") as file:
        file.write(HEADER.encode())
        while file.tell() < size:
            file.write((b"%06d" % steps).join(pieces))
            steps += 1
        file.write(FOOTER.encode())
    return steps
