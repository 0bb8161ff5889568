"""The collector's ROCTx functions, if it is in this process."""

from __future__ import annotations

import ctypes
import threading
from typing import Callable

_program = ctypes.CDLL(None)


def _find(name: str, result: type | None, *parameters: type) -> Callable[..., int]:
    function = getattr(_program, name, None)
    if function is None:
        return lambda *_: 0
    function.restype, function.argtypes = result, parameters
    found: Callable[..., int] = function
    return found


_mark = _find("roctxMarkA", None, ctypes.c_char_p)
_push = _find("roctxRangePushA", ctypes.c_int, ctypes.c_char_p)
_pop = _find("roctxRangePop", ctypes.c_int)
_start = _find("roctxRangeStartA", ctypes.c_uint64, ctypes.c_char_p)
_stop = _find("roctxRangeStop", None, ctypes.c_uint64)
_pause = _find("roctxProfilerPause", ctypes.c_int, ctypes.c_uint64)
_resume = _find("roctxProfilerResume", ctypes.c_int, ctypes.c_uint64)
_name_thread = _find("roctxNameOsThread", ctypes.c_int, ctypes.c_char_p)
_name_device = _find("roctxNameHipDevice", ctypes.c_int, ctypes.c_char_p, ctypes.c_int)


def _encode(text: object) -> bytes:
    return str(text).encode(errors="replace")


def mark(msg: str | None) -> None:
    """Records an instant."""
    if msg is not None:
        _mark(_encode(msg))


def rangePush(msg: str) -> int:
    """Opens a range on this thread, and returns how many were already open."""
    return _push(_encode(msg))


def rangePop() -> int:
    """Closes this thread's latest range. Returns its level, or -1 if none is open."""
    return _pop()


def rangeStart(msg: str | None) -> int | None:
    """Opens a range that any thread may close, and returns its id."""
    return None if msg is None else _start(_encode(msg))


def rangeStop(id: int | None = 0) -> None:
    """Closes a range from `rangeStart`."""
    if id is not None:
        _stop(id)


def profilerPause(tid: int = 0) -> int:
    """Stops collection in the whole process."""
    return _pause(tid)


def profilerResume(tid: int = 0) -> int:
    """Starts collection in the whole process."""
    return _resume(tid)


def getThreadId() -> int:
    """The id that this thread has in a capture."""
    return threading.get_native_id()


def nameOsThread(name: str) -> int:
    """Names this thread in the capture."""
    return _name_thread(_encode(name))


def nameHipDevice(name: str, device_id: int = 0) -> int:
    """A hint for AMD's own tools. warpwave keeps the name that the vendor gives a device."""
    return _name_device(_encode(name), device_id)
