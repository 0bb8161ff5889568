"""The test double of the CUDA driver. Import it before PyTorch, whose BLAS calls it takes over."""

import ctypes

driver = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
launch, replay = driver.double_launch, driver.double_replay
begin_capture, end_capture = driver.double_begin_capture, driver.double_end_capture
synchronize = driver.cuCtxSynchronize


def start():
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
