"""A shapeless compile, traced on one shape and called on another, is right or raises."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import mlx_argred
from arrays import noise, numbers_of
from oracle import OPS
from reduce_oracle import REDUCTIONS

KEY = mx.array([0, 7], mx.uint32)
ANY_SHAPE = [*REDUCTIONS, *(op.name for op in OPS)]
CALLS = {
    **{name: getattr(mlx_argred, name) for name in ANY_SHAPE},
    **{
        name: partial(getattr(mlx_argred, name), k=1)
        for name in ("topk", "argtopk", "topk_with_indices")
    },
    **{
        name: partial(getattr(mlx_argred, name), key=KEY)
        for name in ("sample", "sample_with_logprobs")
    },
}
# Each takes a function that gives a list of arrays. The derivatives use its last float result.
TRANSFORMS = {
    "alone": lambda f: f,
    "vmap": mx.vmap,
    "vjp": lambda f: lambda a: mx.vjp(lambda a: f(a)[-1], [a], [f(a)[-1]])[1],
    "grad": lambda f: lambda a: [mx.grad(lambda a: f(a)[-1].sum())(a)],
    "jvp": lambda f: lambda a: mx.jvp(lambda a: f(a)[-1], [a], [a])[1],
}
DIFFERENTIABLE = [
    name for name in CALLS if "arg" not in name and name not in ("any", "all", "sample")
]
CASES = [
    (name, transform)
    for transform in TRANSFORMS
    for name in (CALLS if transform in ("alone", "vmap") else DIFFERENTIABLE)
]
shapes = st.tuples(*[st.sampled_from([0, 1, 1, 2, 3, 5])] * 2)


def function_of(name, transform, axis):
    def call(a):
        result = CALLS[name](a, axis=-1 if axis is None and "sample" in name else axis)
        if isinstance(result, mx.array):
            return [result]
        return sorted(result, key=lambda a: a.dtype != mx.uint32)

    return TRANSFORMS[transform](call)


def outcome(function, a):
    try:
        return [numbers_of(result) for result in function(a)]
    except ValueError:
        return None


@pytest.mark.parametrize(("name", "transform"), CASES)
@settings(max_examples=25)
@given(shapes, shapes, st.sampled_from([-1, 0, None]))
@example((2, 3), (3, 1), -1)
@example((2, 3), (3, 0), -1)
@example((0, 3), (4, 5), None)
@example((0, 3), (4, 5), -1)
@example((2, 1), (4, 5), -1)
@example((1, 3), (4, 5), None)
@example((3, 4), (2, 2), -1)
def test_a_replay_on_another_shape_is_right_or_raises(traced, name, transform, first, later, axis):
    function, a = function_of(name, transform, axis), noise(later)
    compiled = mx.compile(lambda a: function(a), shapeless=True)
    expected = outcome(function, a)
    results = outcome(compiled, noise(first, seed=1)) and outcome(compiled, a)
    if results is None:
        promised = (
            name in ANY_SHAPE and transform in ("alone", "vmap") and traced in ("cpu", "stock")
        )
        assert (
            not promised
            or expected is None
            or outcome(function, noise(first)) is None
            or (transform == "vmap" and first[0] == 0)
        )
        return
    assert expected is not None or 0 in later
    if expected is None:  # only an empty batch may have an answer here that a plain call lacks
        assert all(result.size == 0 for result in results)
        return
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", ANY_SHAPE)
@pytest.mark.parametrize("dtype", [mx.bool_, mx.int8, mx.int64, mx.bfloat16], ids=str)
def test_stock_ops_replay_in_every_kind_of_dtype(name, dtype):
    with mlx_argred.stock_ops():
        function = function_of(name, "vmap", -1)
        compiled = mx.compile(lambda a: function(a), shapeless=True)
        for shape in [(2, 3), (3, 1), (4, 9)]:
            a = noise(shape, dtype)
            for result, wanted in zip(outcome(compiled, a), outcome(function, a), strict=True):
                np.testing.assert_allclose(result, wanted, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("function", "first"),
    [
        (lambda a: mlx_argred.penalize(a, mx.zeros((2, 0), mx.int32), repetition=2), (2, 3)),
        (lambda a: mlx_argred.top_logprobs(a, 1).values, (0, 3)),
        (lambda a: mlx_argred.sum(a.astype(mx.complex64), -1), (2, 3)),
    ],
    ids=["penalize", "empty top_logprobs", "complex64"],
)
def test_a_graph_that_fits_only_the_traced_shape_raises(traced, function, first):
    with pytest.raises(ValueError, match="shapeless"):
        mx.compile(function, shapeless=True)(noise(first))
