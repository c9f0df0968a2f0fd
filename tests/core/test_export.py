"""Inside `stock_ops()` every op can be exported, and the imported function gives its results."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import noise, numbers_of
from oracle import OPS
from reduce_oracle import REDUCTIONS

KEY = mx.array([0, 7], mx.uint32)
ARGUMENTS = {
    **{name: {"axis": -1} for name in (*REDUCTIONS, *(op.name for op in OPS))},
    **{name: {"k": 3} for name in ("topk", "argtopk", "topk_with_indices")},
    "sample": {"key": KEY},
    "sample_with_logprobs": {"key": KEY, "top_k": 9, "top_p": 0.8},
    "route": {"k": 3, "score": "sigmoid", "groups": 4, "keep_groups": 2, "normalize": True},
    "top_logprobs": {"n": 3},
    "penalize": {"history": mx.array([[1, 1, 5], [0, -1, 2]]), "repetition": 2, "frequency": 0.5},
}


def results_of(name, a):
    result = getattr(mlx_argred, name)(a, **ARGUMENTS[name])
    return [result] if isinstance(result, mx.array) else list(result)


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("dtype", [mx.float32, mx.bfloat16, mx.int32, mx.uint64, mx.bool_], ids=str)
def test_an_imported_function_gives_the_same_results(name, dtype, tmp_path):
    path, a = str(tmp_path / "function.mlxfn"), noise((2, 5000), dtype)
    with mlx_argred.stock_ops():
        mx.export_function(path, partial(results_of, name), mx.zeros_like(a))
        expected = results_of(name, a)
    for result, wanted in zip(mx.import_function(path)(a), expected, strict=True):
        np.testing.assert_array_equal(numbers_of(result), numbers_of(wanted), strict=True)
