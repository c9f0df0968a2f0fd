"""The choice of backend for a stream."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import mlx.core as mx

from .._core.requests import Backend, Stream
from .cpu import cpu_backend
from .gpu import gpu_backend
from .stock import StockBackend

_STOCK = StockBackend()

_STOCK_EVERYWHERE = os.environ.get("MLX_ARGRED_BACKEND", "")
if _STOCK_EVERYWHERE not in ("", "stock"):
    raise ValueError(
        f"[mlx_argred] MLX_ARGRED_BACKEND must be 'stock' or unset but is {_STOCK_EVERYWHERE!r}."
    )


class _Choice(threading.local):
    """The backend that a thread has chosen with `using`, if any."""

    backend: Backend | None = None


choice = _Choice()


def backend_for(op: str, stream: Stream) -> Backend:
    on_gpu = device_type(op, stream) is mx.gpu
    if choice.backend is not None:
        return choice.backend
    if _STOCK_EVERYWHERE:
        return _STOCK
    return gpu_backend() if on_gpu else cpu_backend() or _STOCK


def backend(stream: Stream = None) -> str:
    """What runs this package's ops in the calling thread.

    Args:
        stream: Where they would run. None is the default stream.

    Returns:
        "metal", "cuda", "cpu" for the CPU extension, or "stock" for stock MLX ops.

    Example:
        >>> mlx_argred.backend(mx.cpu) in ("cpu", "stock")
        True
    """
    return backend_for("backend", stream).name


def stock_ops() -> AbstractContextManager[None]:
    """A context in which the calling thread gets the same results from stock MLX ops.

    Use it around the first trace of a function for `mx.compile(shapeless=True)` or
    `mx.export_function`, neither of which takes a custom GPU kernel. The CPU extension needs it
    only for export.

    Example:
        >>> with mlx_argred.stock_ops():
        ...     mlx_argred.backend()
        'stock'
    """
    return using(_STOCK)


@contextmanager
def using(chosen: Backend) -> Iterator[None]:
    """Send the calling thread's ops to `chosen`, whatever their stream."""
    previous, choice.backend = choice.backend, chosen
    try:
        yield
    finally:
        choice.backend = previous


def device_type(op: str, stream: Stream) -> mx.DeviceType:
    if stream is None:
        return mx.default_device().type
    if isinstance(stream, mx.Stream | mx.ThreadLocalStream):
        return stream.device.type
    if isinstance(stream, mx.Device):
        return stream.type
    if isinstance(stream, mx.DeviceType):
        return stream
    raise TypeError(f"[{op}] stream must be a stream, a device or None but got {stream!r}.")
