"""The ops under compile, vmap, gradients, streams and threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import awkward, bits_of, noise
from mlx_argred._backends import backend_for, using
from mlx_argred._backends.gpu import GpuBackend
from mlx_argred._backends.gpu.devices import apple_device
from mlx_argred._backends.gpu.kernels import Kernels
from oracle import (
    ARGMAX,
    ARGMIN,
    MAX_WITH_INDICES,
    MIN_WITH_INDICES,
    best_first,
    check_result,
    check_top_k_result,
    each_op,
    expected_indices,
)

each_kind = each_op([ARGMAX, MIN_WITH_INDICES])


def as_list(op, result):
    return list(result) if op.with_values else [result]


def from_list(op, results):
    return mlx_argred.ValuesAndIndices(*results) if op.with_values else results[0]


@each_op()
def test_compiled_calls_follow_new_values_and_shapes(traced, op):
    # Tracing fails on any evaluation, so this also shows that the op is lazy.
    compiled = mx.compile(lambda a: as_list(op, op(a, -1)))
    for seed, shape in enumerate([(3, 50), (3, 50), (2, 1), (0, 3), (5, 9)]):
        a = awkward(shape, mx.float32, seed=seed)
        check_result(op, from_list(op, compiled(a)), a, -1)


def test_compile_keeps_different_ops_on_one_input_apart(traced):
    ops = [(ARGMAX, 0), (ARGMAX, 1), (MIN_WITH_INDICES, 1), (MAX_WITH_INDICES, 1)]
    a = noise((6, 6))
    results = mx.compile(lambda a: [as_list(op, op(a, axis)) for op, axis in ops])(a)
    for (op, axis), result in zip(ops, results, strict=True):
        check_result(op, from_list(op, result), a, axis)


@each_kind
def test_vmap_over_any_axis_equals_a_loop(traced, op):
    a = noise((4, 5, 12))
    for mapped, axis, keepdims in product(range(3), (0, -1, None), (False, True)):
        results = mx.vmap(lambda a: as_list(op, op(a, axis, keepdims)), mapped)(a)  # noqa: B023
        for i in range(a.shape[mapped]):
            result = from_list(op, [result[i] for result in results])
            check_result(op, result, mx.take(a, i, mapped), axis, keepdims)


@each_kind
def test_vmap_nests(traced, op):
    a = noise((3, 4, 5, 6))
    indices = mx.vmap(mx.vmap(op.indices, 1), 3)(a)
    rows = np.array(a).transpose(3, 1, 0, 2).reshape(6, 4, -1)
    assert indices.tolist() == expected_indices(op, rows, -1).tolist()


def test_vmap_leaves_a_custom_kernel_to_its_rule():
    metal = GpuBackend(Kernels("metal", mx.fast.metal_kernel), apple_device("Apple M1"))
    shapes = []

    def trace(a):
        with using(metal):
            shapes.append(mx.vmap(ARGMAX)(a).shape)
        return a

    # MLX builds a Metal kernel without a GPU only while exporting.
    mx.export_function(lambda record: None, trace, mx.ones((2, 30)))
    assert shapes == [(2,)]


def test_vmap_over_scalars_and_over_an_empty_batch(traced):
    values, indices = mx.vmap(lambda a: list(MAX_WITH_INDICES(a)))(mx.array([4.0, 2.0]))
    assert (values.tolist(), indices.tolist()) == ([4, 2], [0, 0])
    if mlx_argred.backend() != "stock":  # MLX's own rule refuses an empty batch
        assert mx.vmap(ARGMAX)(mx.zeros((0, 3))).shape == (0,)


def chosen(op, a, axis):
    """One at each element that `op` picks, and zero elsewhere."""
    numbers = np.array(a).ravel() if axis is None else np.array(a)
    mask = np.zeros_like(numbers)
    np.put_along_axis(mask, expected_indices(op, numbers, axis or 0, True), 1, axis or 0)
    return mask.reshape(a.shape)


@each_kind
def test_gathering_by_the_indices_differentiates(traced, op):
    def loss(a):
        return mx.take_along_axis(a, op.indices(a, 1, True), 1).sum()

    a = noise((4, 9))
    np.testing.assert_array_equal(mx.grad(loss)(a), chosen(op, a, 1))
    assert mx.jvp(loss, [a], [mx.ones_like(a)])[1][0].item() == 4


@each_op([MAX_WITH_INDICES, MIN_WITH_INDICES])
def test_values_send_the_gradient_to_the_chosen_element_alone(traced, op):
    a = mx.round(noise((4, 5, 6)))  # with ties, which mx.max would share the gradient among
    tangent = noise(a.shape, seed=1)
    for axis, keepdims in product((0, 1, -1, None), (False, True)):

        def values(a, axis=axis, keepdims=keepdims):
            return op(a, axis, keepdims).values

        mask = chosen(op, a, axis)
        np.testing.assert_array_equal(mx.grad(lambda a: 3 * values(a).sum())(a), 3 * mask)
        expected = (mask * np.array(tangent)).sum(axis, keepdims=keepdims)
        np.testing.assert_array_equal(mx.jvp(values, [a], [tangent])[1][0], expected)


def test_transforms_compose(traced):
    def loss(a):
        return (MAX_WITH_INDICES(a, -1).values ** 3).sum()

    a = noise((3, 4, 9))
    picked = chosen(MAX_WITH_INDICES, a, -1) * np.array(a)
    for gradient in (
        mx.compile(mx.vmap(mx.grad(loss))),
        mx.grad(lambda a: mx.vmap(loss, 1)(a).sum()),
        mx.grad(mx.compile(loss)),
    ):
        np.testing.assert_allclose(gradient(a), 3 * picked**2, rtol=1e-5)
    second = mx.grad(lambda a: mx.grad(loss)(a).sum())(a)
    np.testing.assert_allclose(second, 6 * picked, rtol=1e-5)


@each_op()
def test_a_function_exports_inside_stock_ops(op, tmp_path):
    path, a = str(tmp_path / "function.mlxfn"), noise((3, 20))
    with mlx_argred.stock_ops():
        mx.export_function(path, lambda a: as_list(op, op(a, 1)), mx.zeros_like(a))
    check_result(op, from_list(op, mx.import_function(path)(a)), a, 1)


@each_kind
def test_async_eval_on_an_explicit_stream(lazy_target, op):
    a = noise((3, 100000))
    result = op(a * 2, -1, stream=mx.new_stream(mx.default_device()))
    mx.async_eval(*as_list(op, result))
    check_result(op, result, a * 2, -1)


def test_threads_may_call_at_once(traced):
    device, backend = mx.default_device(), backend_for("argmax", None)

    def work(seed):
        rows = np.random.default_rng(seed).standard_normal((4, 300000), np.float32)
        with using(backend):
            got = [ARGMAX(mx.array(rows), 1, stream=device).tolist() for _ in range(10)]
        return got == [rows.argmax(1).tolist()] * 10

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_answers_stay_right_while_old_shapes_are_forgotten(traced):
    a = noise((2, 400))
    for length in [*range(2, 400), 2, 3]:
        op = (ARGMAX, ARGMIN)[length % 2]
        check_result(op, op(a[:, :length], 1), a[:, :length], 1)


def test_mapped_and_plain_calls_of_one_kind_may_alternate(traced):
    a = noise((3, 4, 50))
    for _ in range(2):
        check_result(ARGMAX, mx.vmap(lambda rows: ARGMAX(rows, 1))(a), a, 2)
        for rows in a:
            check_result(ARGMAX, ARGMAX(rows, 1), rows, 1)


def top_k(k, axis=-1):
    return lambda a: list(mlx_argred.topk_with_indices(a, k, axis, ties="last"))


def test_compiled_top_k_follows_new_values_and_shapes(traced):
    compiled = mx.compile(top_k(3))
    for seed, shape in enumerate([(3, 50), (3, 50), (2, 3), (0, 3), (2, 40000)]):
        a = awkward(shape, mx.float32, seed=seed)
        check_top_k_result(*compiled(a), a, 3, ties="last")


def test_the_top_value_of_one_element_follows_every_transform(traced):
    a, weights = mx.array([[-0.0], [float("nan")], [2.0]]), noise((3, 1))

    def best(a):
        return mlx_argred.topk(a, 1)

    for function in (best, mx.vmap(best), mx.compile(best)):
        np.testing.assert_array_equal(bits_of(function(a)), bits_of(a))
        np.testing.assert_array_equal(mx.vjp(function, [a], [weights])[1][0], weights)
        np.testing.assert_array_equal(mx.jvp(function, [a], [weights])[1][0], weights)


def test_vmapped_top_k_equals_a_loop(traced):
    a = noise((4, 5, 12))
    for mapped, axis in product(range(3), (0, -1, None)):
        values, indices = mx.vmap(top_k(3, axis), mapped)(a)
        for i in range(a.shape[mapped]):
            check_top_k_result(values[i], indices[i], mx.take(a, i, mapped), 3, axis, ties="last")
    values, indices = mx.vmap(mx.vmap(top_k(2, None), 1), 1)(a)
    check_top_k_result(values, indices, a.transpose(1, 2, 0), 2, ties="last")


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_top_k_sends_the_gradient_to_the_chosen_elements(traced, axis):
    a = mx.round(noise((4, 5, 6)))
    rows = np.array(a).ravel() if axis is None else np.array(a)
    picks = np.take(best_first(rows, axis or 0, True, "first"), np.arange(3), axis or 0)
    weights = noise(picks.shape, seed=1)
    expected = np.zeros_like(rows)
    np.put_along_axis(expected, picks, np.array(weights), axis or 0)

    def fused(a):
        return mlx_argred.topk(a, 3, axis)

    def gathered(a):
        return mx.take_along_axis(a, mlx_argred.argtopk(a, 3, axis), axis)

    tangent = noise(a.shape, seed=2)
    for values in (fused, gathered):
        gradient = mx.vjp(values, [a], [weights])[1][0]
        np.testing.assert_array_equal(gradient, expected.reshape(a.shape))
        chosen_tangent = np.take_along_axis(np.array(tangent).reshape(rows.shape), picks, axis or 0)
        np.testing.assert_array_equal(mx.jvp(values, [a], [tangent])[1][0], chosen_tangent)


@pytest.mark.parametrize(
    ("first_shape", "k"), [((0, 3), 2), ((2, 1), 1), ((2, 3), 3), ((3, 5), 0), ((3, 5), 2)]
)
def test_a_shapeless_top_k_is_right_or_raises(traced, first_shape, k):
    a = noise((4, 32))
    compiled = mx.compile(top_k(k), shapeless=True)
    try:
        mx.eval(compiled(noise(first_shape)))
        results = compiled(a)
    except ValueError:
        assert traced != "cpu" or mlx_argred.backend() == "stock"
    else:
        check_top_k_result(*results, a, k, ties="last")
