"""Ranges and windows around `with` blocks and decorated functions."""

from __future__ import annotations

from contextlib import ContextDecorator

from ._calls import profilerPause, profilerResume, rangePop, rangePush


class RoctxRange(ContextDecorator):
    """A range around a `with` block, or around each call of a decorated function."""

    def __init__(self, msg: str | None = None) -> None:
        self.msg = msg

    def __enter__(self) -> RoctxRange:
        if self.msg is not None:
            rangePush(self.msg)
        return self

    def __exit__(self, *_: object) -> None:
        if self.msg is not None:
            rangePop()


class RoctxProfiler(ContextDecorator):
    """Resumes collection for a `with` block or a decorated function, and pauses it afterwards."""

    def __init__(self, tid: int = 0) -> None:
        self.tid = tid

    def __enter__(self) -> RoctxProfiler:
        profilerResume(self.tid)
        return self

    def __exit__(self, *_: object) -> None:
        profilerPause(self.tid)
