"""What float64 NumPy says each reduction without indices should return."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import FLOATS, name_of, noise, numbers_of

REDUCTIONS = ["sum", "prod", "mean", "max", "min", "maxabs", "any", "all", "logsumexp"]
_HALF_ULP = {mx.float16: 2.0**-11, mx.bfloat16: 2.0**-8, mx.float32: 2.0**-24, mx.float64: 0}


def each_reduction(ops=REDUCTIONS):
    return pytest.mark.parametrize("op", ops)


def input_for(op, shape, dtype, seed=0):
    """Noise on which `op` neither saturates nor always gives one answer."""
    rng = np.random.default_rng(seed)
    a = noise(shape, dtype, seed)
    if op == "prod":
        return 1 + a / 64 if dtype in FLOATS else a if dtype == mx.bool_ else a // 2 * 2 + 1
    if op in ("any", "all"):
        rare = mx.array(rng.random(shape) < 1 / max(shape, default=1))
        return mx.where(rare == (op == "any"), a, mx.zeros_like(a))
    return a


def expected_dtype(op, dtype):
    if op == "maxabs":
        return getattr(mx, "u" + name_of(dtype)) if name_of(dtype).startswith("int") else dtype
    return getattr(mx, op)(mx.zeros((2,), dtype, stream=mx.cpu), stream=mx.cpu).dtype


def expected(op, numbers, axis, keepdims, dtype):
    """The result, and the error that rounding may add to it."""
    kwargs = {"axis": axis, "keepdims": keepdims}
    if dtype not in FLOATS:
        if op in ("sum", "prod"):
            kwargs["dtype"] = name_of(dtype)
        if op == "maxabs":
            return np.abs(numbers).view(name_of(dtype)).max(**kwargs), 0
        return getattr(np, op)(numbers, **kwargs), 0
    numbers = numbers.astype(np.float64)
    if op in ("max", "min", "maxabs"):
        return (np.min if op == "min" else np.max)(
            abs(numbers) if op == "maxabs" else numbers, **kwargs
        ), 0
    accuracy = 1e-12 if dtype == mx.float64 else 1e-5
    if op == "logsumexp":
        peak = np.nan_to_num(numbers.max(axis, keepdims=True))
        result = np.log(np.exp(numbers - peak).sum(axis, keepdims=True)) + peak
        result = (
            result
            if keepdims
            else result.squeeze(axis if axis is not None else tuple(range(result.ndim)))
        )
        return result, accuracy + abs(result) * (_HALF_ULP[dtype] + accuracy / 50)
    result = getattr(np, op)(numbers, **kwargs)
    error = accuracy * getattr(np, op)(abs(numbers), **kwargs)
    return result, error + (abs(result) + error) * _HALF_ULP[dtype] + (
        2.0**-25 if dtype == mx.float16 else 0
    )


def check_reduction_result(op, result, a, axis, keepdims=False):
    assert result.dtype == expected_dtype(op, a.dtype)
    with np.errstate(all="ignore"):
        wanted, error = expected(op, numbers_of(a), axis, keepdims, result.dtype)
        got = numbers_of(result)
        assert got.shape == np.shape(wanted)
        if result.dtype in FLOATS:
            near = np.isfinite(wanted) & (abs(got - wanted) <= error)
            got = np.where(near, wanted, got)
    np.testing.assert_array_equal(got, wanted)


def check_reduction(op, a, axis=None, keepdims=False):
    check_reduction_result(op, getattr(mlx_argred, op)(a, axis, keepdims), a, axis, keepdims)
