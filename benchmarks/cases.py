"""The problems that the benchmark times."""

from math import prod
from typing import NamedTuple

import mlx.core as mx

F32, F16, BF16 = mx.float32, mx.float16, mx.bfloat16
VOCABULARY = 151936


class Case(NamedTuple):
    op: str
    shape: tuple[int, ...]
    dtype: mx.Dtype
    axis: int = -1
    target_us: float | None = None  # kernel time to aim for on an H100

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("mlx.core.")

    @property
    def input_bytes(self) -> int:
        return prod(self.shape) * self.dtype.size

    @property
    def moved_bytes(self) -> int:
        """The input once, and the results."""
        result_size = 4 + self.dtype.size * self.op.endswith("with_indices")
        return self.input_bytes + prod(self.shape) // self.shape[self.axis] * result_size

    def sample(self) -> mx.array:
        """The same noise at every call, in a new buffer."""
        key = mx.random.key(0)
        if mx.issubdtype(self.dtype, mx.floating):
            return mx.random.normal(self.shape, key=key).astype(self.dtype)
        return mx.random.randint(0, 2**30, self.shape, key=key).astype(self.dtype)

    def __str__(self) -> str:
        axis = "" if self.axis == -1 else f", axis {self.axis}"
        return f"{self.op} {'x'.join(map(str, self.shape))} {self.dtype_name}{axis}"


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
    "argmax-cpu": [
        Case("argmax", (1, 10), F32),
        Case("argmax", (1, VOCABULARY), BF16),
        Case("argmax", (32, VOCABULARY), BF16),
        Case("argmax", (1, 2**20), F32),
        Case("argmax", (1, 2**24), F32),
        Case("argmin", (1, 2**24), F32),
        Case("argmax", (2**19, 8), F32),
        Case("argmax", (50000, 101), F32),
        Case("argmax", (2048, 2048), F32, 0),
        Case("argmax", (8, 21, 128, 128), F32, 1),
        Case("argmax", (2001, 3001), mx.uint8),
        Case("max_with_indices", (20000, 256), F32),
    ],
}
