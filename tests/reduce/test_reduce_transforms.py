"""The reductions without indices under MLX's transforms."""

import mlx.core as mx
import numpy as np

import mlx_argred
from arrays import noise
from reduce_oracle import check_reduction_result, each_reduction, input_for


def stock_op(op):
    return (lambda a, *args: mx.max(mx.abs(a), *args)) if op == "maxabs" else getattr(mx, op)


@each_reduction(["sum", "prod", "mean", "max", "min", "maxabs", "logsumexp"])
def test_gradients_are_mlxs(traced, op):
    a, tangent = mx.round(2 * noise((3, 4, 5))), noise((3, 4, 5), seed=1)
    for axis, keepdims in [(-1, False), ((0, 2), True), (None, False)]:
        results = []
        for function in (getattr(mlx_argred, op), stock_op(op)):
            fold = lambda a: function(a, axis, keepdims)  # noqa: B023, E731
            gradient = mx.grad(lambda a: (2 * fold(a)).sum())(a)  # noqa: B023
            results.append((gradient, mx.jvp(fold, [a], [tangent])[1][0]))
        for ours, stock in zip(*results, strict=True):
            np.testing.assert_allclose(ours, stock, rtol=1e-5, atol=1e-6)


def test_initial_has_a_gradient_and_any_has_none(traced):
    a = mx.array([[1.0, 2.0], [3.0, 4.0]])
    gradients = mx.grad(lambda a, i: mlx_argred.prod(a, 1, initial=i).sum(), (0, 1))(
        a, mx.array(5.0)
    )
    assert [gradient.tolist() for gradient in gradients] == [[[10, 5], [20, 15]], 14]
    assert mx.grad(lambda a: (a * mlx_argred.any(a)).sum())(a).tolist() == [[1, 1], [1, 1]]
    assert mx.grad(lambda a: mlx_argred.max(a, initial=0))(mx.zeros(0)).shape == (0,)


@each_reduction(["sum", "mean", "max", "all", "logsumexp"])
def test_compile_and_vmap_equal_a_loop(traced, op):
    a = input_for(op, (4, 5, 12), mx.float32)
    for mapped, axis, keepdims in [
        (0, -1, False),
        (1, None, False),
        (2, 0, True),
        (1, (0, 1), True),
    ]:
        fold = lambda a: getattr(mlx_argred, op)(a, axis, keepdims)  # noqa: B023, E731
        results = mx.compile(mx.vmap(fold, mapped))(a)
        for i in range(a.shape[mapped]):
            check_reduction_result(op, results[i], mx.take(a, i, mapped), axis, keepdims)
