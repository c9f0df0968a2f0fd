"""A kernel's inputs besides its main one: keys, settings and lengths."""

from collections.abc import Sequence
from struct import Struct
from typing import Any, NamedTuple

import mlx.core as mx

from ..._core.mlx_quirks import MIN_DEVICE_ELEMENTS
from ..._core.requests import Stream

# For an input that a launch does not read. With these it keeps the signature that others have.
_UNREAD = {dtype: mx.array([0] * MIN_DEVICE_ELEMENTS, dtype) for dtype in (mx.float32, mx.int32)}


class SmallInputs(NamedTuple):
    dialect: str
    host_bytes: int  # as in Device
    stream: Stream

    def of(self, a: mx.array, may_be_on_host: bool = True) -> mx.array:
        """A contiguous `a`, repeated if it is small. The kernel reads the first copy."""
        repeated = MIN_DEVICE_ELEMENTS, *a.shape
        if may_be_on_host and a.nbytes <= self.host_bytes:
            a = mx.broadcast_to(a, repeated, stream=self.stream)
        a = mx.contiguous(a, stream=self.stream)
        if self.dialect == "metal" and a.size < MIN_DEVICE_ELEMENTS:
            a = mx.broadcast_to(a, repeated, stream=self.stream)  # or it would be another variant
        return a


class RowSettings:
    """Settings as `metal/common/row_setting.h` reads them: each a number, or a value a row."""

    def __init__(self, dtypes: dict[str, mx.Dtype]) -> None:
        self.parameters = tuple(dtypes.items())
        self._names, self._unread = list(dtypes), [_UNREAD[dtype] for dtype in dtypes.values()]
        self._numbers = Struct("".join("f" if d == mx.float32 else "i" for d in dtypes.values()))
        self._bits = Struct(f"{len(dtypes)}I")

    def split(
        self, settings: Sequence[Any], small: SmallInputs
    ) -> tuple[dict[str, int], list[mx.array]]:
        """Their fields of the kernel's settings, and their inputs."""
        numbers, arrays = list(settings), self._unread.copy()
        per_row = [place for place, value in enumerate(settings) if isinstance(value, mx.array)]
        for place in per_row:
            numbers[place], arrays[place] = 0, small.of(settings[place])
        bits = list(self._bits.unpack(self._numbers.pack(*numbers)))
        for place in per_row:
            bits[place] = -1
        return dict(zip(self._names, bits, strict=True)), arrays
