"""The problems that the benchmark times."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import mlx.core as mx

import mlx_argred

F32, F16, BF16 = mx.float32, mx.float16, mx.bfloat16
VOCABULARY = 151936

PATTERNS: dict[str, Callable[[mx.array], mx.array]] = {
    "noise": lambda a: a,
    "sorted": lambda a: mx.sort(a, -1),
    "reversed": lambda a: -mx.sort(a, -1),
    "constant": mx.ones_like,
    "tied": mx.round,
    "masked": lambda a: mx.where(a > 2.5, a, float("-inf")),
}


class Case(NamedTuple):
    op: str
    shape: tuple[int, ...]
    dtype: mx.Dtype
    axis: int | tuple[int, ...] = -1
    k: int | None = None
    pattern: str = "noise"
    target_us: float | None = None  # kernel time to aim for on an H100
    options: tuple[tuple[str, Any], ...] = ()  # further keywords

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("mlx.core.")

    @property
    def input_bytes(self) -> int:
        return prod(self.shape) * self.dtype.size

    @property
    def cost(self) -> mlx_argred.Cost:
        return mlx_argred.cost(self.op, self.shape, self.dtype, self.axis, self.k)

    @property
    def axes(self) -> tuple[int, ...]:
        return self.axis if isinstance(self.axis, tuple) else (self.axis,)

    @property
    def has_indices(self) -> bool:
        return "arg" in self.op or self.op.endswith(("with_indices", "top_logprobs", "route"))

    def make_input(self) -> mx.array:
        """The same input at every call, in a new buffer."""
        key = mx.random.key(0)
        if mx.issubdtype(self.dtype, mx.floating):
            return PATTERNS[self.pattern](mx.random.normal(self.shape, key=key)).astype(self.dtype)
        return mx.random.randint(
            0, 2 if self.dtype == mx.bool_ else 2**30, self.shape, key=key
        ).astype(self.dtype)

    def __str__(self) -> str:
        parts = [f"{self.op} {'x'.join(map(str, self.shape))} {self.dtype_name}"]
        parts += [f"axis {self.axis}"] * (self.axis != -1) + [f"k {self.k}"] * (self.k is not None)
        parts += [f"{name}={value}" for name, value in self.options]
        return ", ".join(parts + [self.pattern] * (self.pattern != "noise"))

    @property
    def arguments(self) -> dict[str, Any]:
        return {"axis": self.axis} | ({} if self.k is None else {"k": self.k}) | dict(self.options)


def _top(shape: tuple[int, ...], dtype: mx.Dtype, k: int, target_us: float | None = None) -> Case:
    return Case("argtopk", shape, dtype, k=k, target_us=target_us)


SUITES = {
    "argmax": [
        Case("argmax", (1, VOCABULARY), BF16, target_us=4),
        Case("argmin", (1, VOCABULARY), BF16, target_us=4),
        Case("argmax", (32, VOCABULARY), BF16, target_us=7),
        Case("argmax", (1, 2**20), F32, target_us=4.1),
        Case("argmin", (1, 2**20), F32, target_us=4.1),
        Case("argmax", (1, 2**20), F16, target_us=4.1),
        Case("argmax", (1, 2**20), BF16, target_us=4.1),
        Case("argmax", (1, 2**28), F32, target_us=350),
        Case("argmax", (4096, VOCABULARY), BF16, target_us=400),
        Case("argmax", (2**22, 8), F32, target_us=58),
        Case("argmax", (2**19, 128), BF16, target_us=55),
        Case("argmax", (65536, 1024), F32, target_us=95),
        Case("argmax", (8192, 8192), F32, 0, target_us=98),
        Case("argmax", (8, 21, 512, 512), F32, 1, target_us=68),
    ],
    "argmax-other": [
        Case("argmax", (1, 10), F32),
        Case("argmax", (64, 1000), F32),
        Case("argmax", (1, 32000), F16),
        Case("argmax", (7, 50257), F32),
        Case("argmax", (200, 128256), BF16),
        Case("argmax", (3000001, 3), F32),
        Case("argmax", (1000003, 21), BF16),
        Case("argmax", (250000, 101), F32),
        Case("argmax", (20011, 3001), mx.uint8),
        Case("argmin", (3001, 5003), mx.int64),
        Case("argmax", (5000001, 3), F32, 0),
        Case("argmax", (5001, 9001), BF16, 0),
        Case("argmax", (300, 700, 96), F16, 1),
        Case("nanargmax", (513, 70001), F32),
        Case("max_with_indices", (16, VOCABULARY), BF16),
        Case("max_with_indices", (100000, 256), F32),
    ],
    "topk": [
        _top((1, VOCABULARY), BF16, 50, 7.3),
        _top((64, VOCABULARY), BF16, 50, 19),
        _top((1, 128), BF16, 8, 2.5),
        _top((1024, 160), BF16, 6, 4),
        _top((8192, 256), F32, 8, 10),
        _top((1024, 100000), F32, 10, 160),
        _top((64, 131072), F32, 2048, 31),
    ],
    "topk-other": [
        _top((1, 8), F32, 2),
        _top((8192, 8), BF16, 2),
        _top((300, 512), F32, 10),
        Case("topk_with_indices", (4096, 384), BF16, k=8),
        _top((1, 32000), F16, 5),
        _top((7, 50257), F32, 40),
        Case("topk_with_indices", (256, 262144), BF16, k=256),
        _top((1, 3001), F32, 2048),
        _top((1, 70001), BF16, 512),
        _top((512, 9001), F32, 1024),
        _top((5000, 20011), F32, 100),
        _top((20000, 1000), F32, 5),
        Case("argtopk", (8, 1, 2048, 4), BF16, -2, k=250),
        Case("argtopk", (4096, 4096), F32, 0, k=10),
        _top((1, 10**7), F32, 10000),
        _top((4, 100000), F32, 100000),
    ],
    "search": [
        _top((50000, 1000), F32, 5, 75),
        _top((4096, 896), F32, 16, 13),
        _top((2048, 8192), F32, 2048),
        *(
            _top(shape, F32, 2048, target)._replace(options=(("sorted", False),))
            for shape, target in [((2048, 8192), 70), ((1, 65536), 11), ((64, 131072), 20)]
        ),
        *(
            _top((64, 131072), F32, 2048)._replace(options=(("lengths", mx.array(length)),))
            for length in (131072, 16384)
        ),
    ],
    "topk-patterns": [
        case._replace(pattern=pattern)
        for case in (_top((1, VOCABULARY), BF16, 50), _top((64, 131072), F32, 2048))
        for pattern in PATTERNS
    ],
    "reduce": [
        Case("max", (1, VOCABULARY), BF16, target_us=4),
        Case("sum", (32, VOCABULARY), BF16, target_us=5.4),
        Case("sum", (1, 2**28), F32, target_us=350),
        Case("sum", (2**22, 8), F32, target_us=58),
        Case("sum", (2**22, 8), F32, 0, target_us=50),
        Case("sum", (65536, 1024), BF16, target_us=47),
        Case("max", (8192, 8192), F32, 0, target_us=95),
        Case("logsumexp", (1, VOCABULARY), BF16, target_us=5),
        Case("logsumexp", (64, VOCABULARY), BF16, target_us=10),
    ],
    "reduce-other": [
        Case("sum", (1, 10), F32),
        Case("sum", (4096, 4096), F32),
        Case("sum", (4096, 16384), BF16, 0),
        Case("sum", (5001, 9001), F16, 0),
        Case("sum", (64, 256, 56, 56), F32, (0, 2, 3)),
        Case("mean", (64, 56, 56, 256), BF16, (0, 1, 2)),
        Case("mean", (30011, 1000), F32),
        Case("prod", (1000003, 12), F32),
        Case("min", (300, 700, 96), F16, 1),
        Case("maxabs", (8192, 4096), BF16),
        Case("any", (20011, 3001), mx.uint8),
        Case("sum", (3001, 5003), mx.int64),
        Case("logsumexp", (8192, 4096), F32),
        Case("logsumexp", (4096, 32000), BF16),
        Case("logsumexp", (4096, 4096), F32, 0),
    ],
    "tenfold": [
        Case(op, (rows, length * factor), BF16, k=k)
        for op, rows, length, k in [
            ("argmax", 64, VOCABULARY, None),
            ("argtopk", 64, VOCABULARY, 50),
            ("argtopk", 64, 131072, 2048),
            ("logsumexp", 64, VOCABULARY, None),
            ("sample", 64, VOCABULARY, None),
        ]
        for factor in (1, 10)
    ],
    "argmax-cpu": [
        Case("argmax", (1, 10), F32),
        Case("argmax", (1, VOCABULARY), BF16),
        Case("argmax", (32, VOCABULARY), BF16),
        Case("argmax", (1, 2**20), F32),
        Case("argmax", (1, 2**24), F32),
        Case("argmin", (1, 2**24), F32),
        Case("argmax", (40, 100277), F32),
        Case("argmax", (2**19, 8), F32),
        Case("argmax", (50000, 101), F32),
        Case("argmax", (2048, 2048), F32, 0),
        Case("argmax", (8, 21, 128, 128), F32, 1),
        Case("argmax", (2001, 3001), mx.uint8),
        Case("max_with_indices", (20000, 256), F32),
    ],
    "topk-cpu": [
        _top((1, 128), BF16, 8),
        _top((1, VOCABULARY), BF16, 50),
        _top((16, VOCABULARY), BF16, 50),
        _top((8192, 256), F32, 8),
        _top((16, 131072), F32, 2048),
        _top((100, 100000), F32, 10),
        Case("argtopk", (64, 1, 2048, 4), F32, -2, k=250),
    ],
    "reduce-cpu": [
        Case("sum", (1, 10), F32),
        Case("max", (1, VOCABULARY), BF16),
        Case("sum", (32, VOCABULARY), BF16),
        Case("sum", (1, 2**24), F32),
        Case("sum", (2**19, 8), F32),
        Case("sum", (2**19, 8), F32, 0),
        Case("max", (2048, 2048), F32, 0),
        Case("mean", (16, 64, 56, 56), F32, (0, 2, 3)),
        Case("logsumexp", (16, VOCABULARY), BF16),
    ],
}
