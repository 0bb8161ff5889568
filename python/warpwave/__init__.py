"""Helpers for programs that run under the warpwave GPU profiler."""
