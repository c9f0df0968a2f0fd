"""The path from a public op to its backend. Each kind of call is checked and prepared once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import mlx.core as mx

from ._backends import backend_for, choice, device_type
from ._core.arguments import check_array
from ._core.call_cache import cache
from ._core.mlx_quirks import canonical_stream, replayed
from ._core.requests import Backend, Function, Request, Shape, Stream, with_numbers

_Prepared = TypeVar("_Prepared")

# An argument of any other type, such as an array that stands for an integer, could change in place.
_IMMUTABLE = (int, float, str, tuple, mx.Dtype, type(None))

# Stands for a setting's array in the kind of a call.
PER_ROW = ("an array",)


class Call(NamedTuple):
    """What every op knows of a call: its name, and its first input's shape and dtype."""

    op: str
    shape: Shape
    dtype: mx.Dtype
    stream: Stream
    backend: Backend

    def function(self, request: Request, numbers: Sequence[float | None] = ()) -> Function:
        """`request` on this call's input, as a function of arrays.

        `numbers` are a request's arguments, with None for each array, if any of them is a number.
        """
        _, shape, dtype, stream, backend = self
        if numbers:  # other numbers share the backend's work
            shared: Function = cache.get(backend.prepare, request, shape, dtype, stream)

            def function(*arrays: mx.array) -> list[mx.array]:
                return shared(*with_numbers(numbers, arrays))

        else:
            function = backend.prepare(request, shape, dtype, stream)
        return replayed(function) if backend.replays else function


def prepared(
    prepare: Callable[..., _Prepared], op: str, a: mx.array, stream: Stream, *arguments: object
) -> _Prepared:
    """`prepare(call, *arguments)`, which this thread keeps for calls of the same kind."""
    if type(a) is not mx.array:
        check_array(op, a)
    if stream is None:
        on_gpu = mx.default_device().type is mx.gpu
    else:
        on_gpu, stream = device_type(op, stream) is mx.gpu, canonical_stream(stream)
    try:
        kept: _Prepared = cache.get(
            _prepare_to_keep,
            on_gpu,
            choice.backend,
            prepare,
            op,
            a.shape,
            a.dtype,
            stream,
            *arguments,
        )
        return kept
    except TypeError:  # an argument cannot be kept, or is a bad one and will raise again
        pass
    return prepare(Call(op, a.shape, a.dtype, stream, backend_for(op, stream)), *arguments)


def _prepare_to_keep(
    on_gpu: bool,
    chosen: Backend | None,
    prepare: Callable[..., object],
    op: str,
    shape: Shape,
    dtype: mx.Dtype,
    stream: Stream,
    *arguments: object,
) -> object:
    """The first two arguments decide the backend, and are here for the cache's key."""
    for argument in arguments:
        if not isinstance(argument, _IMMUTABLE):
            raise TypeError
    return prepare(Call(op, shape, dtype, stream, backend_for(op, stream)), *arguments)
