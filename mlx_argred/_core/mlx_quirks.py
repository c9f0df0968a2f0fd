"""Everything that the package's Python relies on and MLX does not document.

Code that only avoids a fault of MLX, and stays right once that is mended, says so where it stands.

Each name here has a test in tests/core/test_mlx_quirks.py, which fails if MLX changes. The one such
reliance in C++ is in cpu/binding/mlx_quirks.h.
"""

import ctypes
import io
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import mlx.core as mx

from .requests import Function, Stream

# A CUDA kernel is passed at most this many sizes or strides of an input.
MAX_KERNEL_RANK = 10

# A Metal kernel gets an input with fewer elements in `constant` space, not `device` space. That is
# another signature to compile, and the input's offset must be a multiple of 4 bytes there.
MIN_DEVICE_ELEMENTS = 8

_Array = TypeVar("_Array", bound=mx.array)
_UNREAD = mx.array([False])
_CONSTANT = mx.array(0)  # an argument of compiled functions, so no graph in one may use it
_streams: dict[str, Stream] = {}


class _Thread(threading.local):
    """What tells a thread whether a transform is tracing it.

    MLX clears the tracer flag only on arrays that a transform's outputs reach. We keep one that
    they do not reach, so a compiled function that takes it skips its cache inside any transform. An
    op's own input would not do, since an inner gradient clears its flag. A constant argument tells
    such a run from a recording, which has a placeholder for it.

    A compiled function must die with its thread's Python state, so only this class and the call
    cache may refer to one. MLX would otherwise free it after that, which can abort the process.
    """

    def __init__(self) -> None:
        leaked: list[mx.array] = []

        def leak(a: mx.array) -> mx.array:
            leaked.append(mx.stop_gradient(a, stream=mx.cpu))
            return a

        mx.vmap(leak)(_UNREAD)
        self.tracer, self.recording = leaked[0], False
        self.probe = mx.compile(lambda constant, _: not _is_placeholder(constant))


_thread = _Thread()


def _is_placeholder(a: mx.array) -> bool:
    try:
        a.item()
    except ValueError:
        return True
    return False


def tracing() -> bool:
    """Whether a transform is tracing this thread. Under `mx.disable_compile` it always says so."""
    return not _thread.recording and _thread.probe(_CONSTANT, _thread.tracer)


def replayed(function: Function) -> Function:
    """`function` of arrays, whose graph is recorded at its second call and replayed after that.

    A decoding loop reaches our Python with cold processor caches, where building even a small graph
    takes hundreds of microseconds. Inside a transform, `function` itself runs.
    """

    def body(constant: mx.array, _: mx.array, *arrays: mx.array) -> list[mx.array]:
        _thread.recording = _is_placeholder(constant)
        try:
            return function(*arrays)
        finally:
            _thread.recording = False

    replay: Function | None = None
    called = False

    def call(*arrays: mx.array) -> list[mx.array]:
        nonlocal replay, called
        if replay is None:
            if not called:
                called = True
                return function(*arrays)
            replay = partial(mx.compile(body), _CONSTANT, _thread.tracer)
        return replay(*arrays)

    return call


def tracing_shapeless() -> bool:
    """Whether that trace is shapeless. Only there does MLX broadcast arrays of the same shape."""
    mx.export_to_dot(graph := io.StringIO(), mx.broadcast_arrays(_UNREAD, _UNREAD)[0])
    return "Broadcast" in graph.getvalue()


def guarded(rows: mx.array, refuse_empty: bool) -> mx.array:
    """`rows`, in a shapeless graph that raises ValueError where it would go wrong.

    It appends the result of a convolution with a batch of 0, which computes nothing. MLX has no jvp
    for that, and cannot trace the vjp of the appending. A replay repeats only the checks of shape
    inference, where only a padded convolution refuses a length of 0.
    """
    none = mx.zeros((0, *[1] * rows.ndim), mx.uint32)
    no_rows = mx.take_along_axis(mx.expand_dims(rows, 0), none, 0).astype(mx.float32)
    signal = mx.expand_dims(mx.flatten(no_rows, 0, -2), -1)
    check = mx.conv1d(signal, mx.zeros((1, 3 if refuse_empty else 1, 1)), padding=1)
    return mx.concatenate([rows, check.astype(rows.dtype).reshape(*rows.shape[:-1], 0)], -1)


def without_overlap(a: mx.array) -> mx.array:
    """MLX's reductions on the CPU misread a view whose rows overlap.

    Flattening copies such a view. `mx.contiguous` would too, but it cannot be exported.
    """
    return mx.reshape(mx.flatten(a), a.shape)


def lowest_k(keys: mx.array, k: int) -> mx.array:
    """Indices of the lowest `k` integers of each row. `argpartition` gives ties to the first."""
    return mx.argpartition(keys, k - 1, -1)[..., :k]


def carrier(numbers: Sequence[int], stream: Stream) -> mx.array:
    """An input that carries int64 `numbers` to a kernel as its strides, and is never read.

    Custom kernels take no scalars, but MLX passes strides as kernel arguments, even those of axes
    of length 1. They cost no load from memory, and no copy to the device.
    """
    assert len(numbers) <= MAX_KERNEL_RANK
    return mx.as_strided(_UNREAD, (1,) * len(numbers), numbers, stream=stream)


class _ThreadEnd:
    """Frees a worker thread's random state while the thread still holds the GIL.

    MLX would take the GIL for that after Python has declared the thread ended. If the program is
    exiting by then, it aborts. `mx.clear_streams` is the only call that frees the state sooner.
    """

    def __init__(self) -> None:
        thread = threading.current_thread()
        # A thread that Python did not start can outlive its Python state, and needs its streams.
        is_worker = not isinstance(thread, (threading._MainThread, threading._DummyThread))  # type: ignore[attr-defined]
        self._worker = thread.ident if is_worker else None

    def __del__(self, ident: Callable[[], int] = threading.get_ident) -> None:
        if self._worker == ident():
            mx.clear_streams()


class _Drawing(threading.local):
    def __init__(self) -> None:
        self.end = _ThreadEnd()


_drawing = _Drawing()


def next_key(stream: Stream) -> mx.array:
    """The global random state as a key. The state then moves on, as after any draw."""
    _ = _drawing.end
    key: mx.array = mx.random.state[0]  # type: ignore[index]
    mx.random.permutation(2, stream=stream)  # the cheapest draw to build, and never evaluated
    return key


def as_subclass(kind: type[_Array], a: mx.array) -> _Array:
    """`a` as an instance of `kind`. Constructing one copies, but assigning all of it does not."""
    instance = kind(a)
    mx.array.__setitem__(instance, slice(None), a)
    return instance


def canonical_stream(stream: Stream) -> Stream:
    """One object for all equal streams. MLX returns a new one each time, hashed by identity."""
    return _streams.setdefault(repr(stream), stream)


class Signature(NamedTuple):
    """The dtypes of a kernel's inputs and outputs."""

    inputs: tuple[mx.Dtype, ...]
    outputs: tuple[mx.Dtype, ...]


class GeneratedKernel(NamedTuple):
    source: str
    function: str
    binary_path: Path
    names_path: Path  # a line with the function's name, a tab and its symbol


def generated_cuda_kernel(definition: dict[str, Any], signature: Signature) -> GeneratedKernel:
    """What MLX would compile for `mx.fast.cuda_kernel(**definition)`, and where it looks first.

    MLX never saves a custom kernel, but it does load one from the cache of its own kernels. The
    file is named after the kernel and a hash of its source, and an export reveals both.
    """
    kernel: Any = mx.fast.cuda_kernel(**definition)

    def launch(*inputs: mx.array) -> Any:
        shapes, one = [(1,)] * len(signature.outputs), (1, 1, 1)
        return kernel(
            inputs=list(inputs),
            output_shapes=shapes,
            output_dtypes=signature.outputs,
            grid=one,
            threadgroup=one,
            stream=mx.gpu,
        )

    records: list[dict[str, Any]] = []
    inputs = [mx.array([0], dtype) for dtype in signature.inputs]
    mx.export_function(records.append, launch, *inputs)
    state = next(record["arguments"] for record in records if record.get("name") == "CustomKernel")
    name, source, digest = state[:3]
    stem = cuda_cache_folder() / f"{name}_{digest:x}"
    return GeneratedKernel(
        source, f"mlx::core::cu::{name}", stem.with_suffix(".ptx"), stem.with_suffix(".txt")
    )


@cache
def cuda_cache_folder() -> Path:
    """MLX's cache, under the temporary folder as C++ finds it."""
    chosen = [os.environ.get(name) for name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR")]
    default = Path(next(filter(None, chosen), "/tmp"), "mlx", mlx_version(), "ptx")
    return Path(os.environ.get("MLX_PTX_CACHE_DIR", default))


class CudaToolchain(NamedTuple):
    architecture: str
    nvrtc: tuple[int, int]
    mlx: str


@cache
def cuda_toolchain() -> CudaToolchain | None:
    """None if the GPUs differ, since MLX would load one binary for all of them.

    MLX's module links CUDA's libraries, so it can be asked directly. `mx.device_info` takes 14 ms.
    """
    cuda, first, second = ctypes.CDLL(mx.__file__), ctypes.c_int(), ctypes.c_int()
    architectures = set()
    for device in range(mx.device_count(mx.gpu)):
        cuda.cuDeviceComputeCapability(ctypes.byref(first), ctypes.byref(second), device)
        architectures.add(f"sm_{first.value}{second.value}")
    if len(architectures) != 1:
        return None
    cuda.nvrtcVersion(ctypes.byref(first), ctypes.byref(second))
    return CudaToolchain(architectures.pop(), (first.value, second.value), mlx_version())


def mlx_version() -> str:
    return str(mx.__version__)  # type: ignore[attr-defined]
