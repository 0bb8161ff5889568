"""A new module launches while another thread has Python's lock and waits for that launch."""

import ctypes
import runpy
import tempfile
import threading
from pathlib import Path

import double

MODULE = """
class Module:
    def _wrapped_call_impl(self, *args, **kwargs):
        args[0](b"inner")
"""

with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "torch/nn/modules/module.py")
    file.parent.mkdir(parents=True)
    file.write_text(MODULE)
    module = runpy.run_path(str(file))["Module"]()

double.start()
launch = double.driver.double_launch_when_awaited
thread = threading.Thread(target=lambda: module._wrapped_call_impl(launch))  # module
thread.start()
# A call through `PyDLL` keeps the lock.
while not (outcome := ctypes.PyDLL("libcuda.so.1").double_await_launch()):
    pass
thread.join()
double.synchronize()
assert outcome > 0, "the launch waited for Python's lock"
