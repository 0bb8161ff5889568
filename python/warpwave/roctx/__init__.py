"""Marks, ranges, pause and resume, with the interface of AMD's `roctx` module, on any GPU.

Under `warpwave record` the calls go to the collector. Anywhere else they do nothing.

    from warpwave import roctx

    with roctx.RoctxRange("step"):
        train()
"""

from . import context_decorators
from ._calls import (
    getThreadId,
    mark,
    nameHipDevice,
    nameOsThread,
    profilerPause,
    profilerResume,
    rangePop,
    rangePush,
    rangeStart,
    rangeStop,
)
from .context_decorators import RoctxProfiler, RoctxRange

__all__ = [
    "RoctxProfiler",
    "RoctxRange",
    "context_decorators",
    "getThreadId",
    "mark",
    "nameHipDevice",
    "nameOsThread",
    "profilerPause",
    "profilerResume",
    "rangePop",
    "rangePush",
    "rangeStart",
    "rangeStop",
]
