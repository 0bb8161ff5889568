"""Launches as Triton and `torch.compile` do, from stand-ins that lie where their files do."""

import runpy
import tempfile
from pathlib import Path

import double
import torch

LAUNCHER = """
import double

class Kernel:
    def __init__(self, name):
        self.name = name

    def run(self, *args, stream=None, warmup=False, **kwargs):
        double.launch(self.name, 1000)
"""

GENERATED = """
source = '''
def triton_poi_fused_mul_silu_0(in_out_ptr0, in_ptr0, xnumel, XBLOCK : tl.constexpr):
    tmp0 = tl.load(in_out_ptr0 + (x0), None)
    tmp1 = tl.load(in_ptr0 + (x0), None)
    tl.store(in_out_ptr0 + (x0), tmp0 * tl.sigmoid(tmp0) * tmp1, None)
'''

def call(triton_poi_fused_mul_silu_0, gate, up):
    # Topologically Sorted Source Nodes: [silu, mul], Original ATen: [aten.silu, aten.mul]
    triton_poi_fused_mul_silu_0.run(gate, up, 32, stream=0)
"""


def load(folder, path, text):
    file = Path(folder, path)
    file.parent.mkdir(parents=True)
    file.write_text(text)
    return runpy.run_path(str(file))


double.start()
x = torch.ones(4, 8)
with tempfile.TemporaryDirectory() as folder:
    Kernel = load(folder, "site-packages/triton/runtime/jit.py", LAUNCHER)["Kernel"]
    call = load(folder, f"ab/c{'a' * 51}.py", GENERATED)["call"]
    Kernel(b"scale").run(x, 2.0)  # by hand
    call(Kernel(b"triton_poi_fused_mul_silu_0"), x, x)  # compiled
double.synchronize()
