"""The extension that cpu/binding/extension.cpp defines."""

from collections.abc import Sequence

import mlx.core as mx

from .base import ArgReduction, Sampling, Stream, TopK
from .formats import Format

def isas() -> list[str]:
    """The instruction sets that this processor runs, widest first."""

class Engine:
    def __init__(self, isa: str, threads: int, bytes_per_thread: int = ...) -> None: ...
    @property
    def isa(self) -> str: ...
    @property
    def threads(self) -> int: ...
    def arg_reduce(
        self, a: mx.array, format: Format, reduction: ArgReduction, stream: Stream
    ) -> list[mx.array]: ...
    def fold(
        self,
        a: mx.array,
        format: Format,
        op: int,
        dtype: mx.Dtype,
        axes: tuple[int, ...],
        keepdims: bool,
        stream: Stream,
    ) -> list[mx.array]: ...
    def sample(
        self, arrays: Sequence[mx.array], format: Format, request: Sampling, stream: Stream
    ) -> list[mx.array]: ...
    def top_k(
        self, a: mx.array, format: Format, request: TopK, stream: Stream
    ) -> list[mx.array]: ...
