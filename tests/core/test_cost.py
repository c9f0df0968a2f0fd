"""`cost` counts operations and bytes as documented."""

import mlx.core as mx
import pytest

import mlx_argred
from arrays import each_dtype
from mlx_argred import Cost, cost
from oracle import OPS
from reduce_oracle import REDUCTIONS


@pytest.mark.parametrize(
    ("op", "k", "step"),
    [
        *[(op, None, 1) for op in ("sum", "prod", "mean")],
        *[(op, None, 2) for op in ("max", "min")],
        ("maxabs", None, 3),
        *[(op, None, 4) for op in ("any", "all")],
        *[(op, None, 6) for op in ("argmax", "argmin")],
        ("topk", 2, 6),
        ("argtopk", 3, 24),
    ],
)
def test_operations_are_folds_times_steps(op, k, step):
    assert cost(op, (12, 5), mx.float32, 1, k).ops == 12 * 4 * step


def test_known_costs():
    assert cost("sum", (12, 5), mx.float32, axis=1) == Cost(ops=48, bytes=288)
    assert cost("sum", (2, 3, 4), mx.float32, (0, 2)) == (3 * 7, 96 + 12)
    assert cost("sum", (2, 3), mx.float32) == (5, 28)
    assert cost("sum", (3, 0), mx.float32, 1) == (0, 12)
    assert cost("max", (), mx.float32) == (0, 8)
    assert cost("sample", (2, 9), mx.float32) == cost("sample", (2, 9), mx.float32, -1)


@each_dtype()
def test_bytes_are_the_input_and_the_real_outputs(dtype):
    a = mx.zeros((3, 7), dtype, stream=mx.cpu)
    names = [*REDUCTIONS, *(op.name for op in OPS), "sample", "sample_with_logprobs"]
    for op, k in [
        *((op, None) for op in names),
        *((op, 2) for op in ("topk", "argtopk", "topk_with_indices")),
    ]:
        result = getattr(mlx_argred, op)(a, *[k] * bool(k), axis=1, stream=mx.cpu)
        outputs = result if isinstance(result, tuple) else [result]
        assert cost(op, a.shape, dtype, 1, k).bytes == a.nbytes + sum(out.nbytes for out in outputs)


@pytest.mark.parametrize(
    ("args", "error", "named"),
    [
        (("median", (3,), mx.float32), ValueError, "'median'"),
        (("sum", (3,), "float32"), TypeError, "dtype"),
        (("sum", (-3,), mx.float32), ValueError, r"\(-3,\)"),
        (("sum", (3,), mx.float32, 1), IndexError, "axis 1"),
        (("sum", (3,), mx.float32, 0, 2), ValueError, "takes no k"),
        (("topk", (3,), mx.float32), ValueError, "needs a k"),
        (("topk", (3,), mx.float32, 0, 4), ValueError, "got 4"),
    ],
)
def test_a_bad_call_names_the_cause(args, error, named):
    with pytest.raises(error, match=rf"^\[cost\] .*{named}"):
        cost(*args)
