"""Runs a built kernel, and turns the runtime's report into a `Fault`."""

import ctypes
import functools
from pathlib import Path

from . import toolchain
from .buffers import Buffer
from .capture import Dispatch
from .errors import SOURCE_NAME, Fault, with_source_lines

Size = ctypes.c_uint * 3


class Report(ctypes.Structure):
    """Mirrors `Report` in runtime/runtime.cpp."""

    _fields_ = (
        ("message", ctypes.c_char * 256),
        ("call_count", ctypes.c_size_t),
        ("calls", ctypes.c_size_t * 32),
    )


@functools.cache
def _load(library: Path) -> ctypes.PyDLL:
    # The runtime's state is global, and a PyDLL holds the GIL during a call.
    return ctypes.PyDLL(library)


def launch(library: Path, dispatch: Dispatch, buffers: list[Buffer]) -> None:
    runtime, kernel = _load(toolchain.runtime()), _load(library)
    report = Report()
    runtime.checker_launch(
        kernel.checker_entry,
        (Buffer * len(buffers))(*buffers),
        len(buffers),
        Size(*dispatch.grid),
        Size(*dispatch.threadgroup),
        ctypes.byref(report),
    )
    if report.message:
        lines = [report.message.decode(), *_places(library, report.calls[: report.call_count])]
        raise Fault(with_source_lines("\n".join(lines), dispatch.source))


def _places(library: Path, calls: list[int]) -> list[str]:
    """Where in the kernel's source each call is, innermost first."""
    if not calls:
        return []
    places = toolchain.run("addr2line", "--basenames", "--inlines", "-e", library, *map(hex, calls))
    return [f"at {place}" for place in places.stdout.split() if place.startswith(SOURCE_NAME)]
