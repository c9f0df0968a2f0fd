"""Bad calls raise at once, as MLX's do, and `backend` and `stock_ops` say what runs."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from mlx_argred._backends import using
from mlx_argred._backends.cpu import cpu_backend
from mlx_argred._dispatch import prepared
from oracle import ARGMAX, ARGMIN, OPS, each_op
from targets import HAS_GPU, backend_of

MATRIX = mx.zeros((2, 3), stream=mx.cpu)


@each_op()
@pytest.mark.parametrize(
    ("args", "kwargs", "error", "named"),
    [
        ((MATRIX, 2), {}, IndexError, "axis 2"),
        ((MATRIX, -3), {}, IndexError, "axis -3"),
        ((mx.array(1.0), 0), {}, IndexError, "axis 0"),
        ((mx.zeros((0, 3)), 0), {}, ValueError, r"\(0, 3\)"),
        ((mx.zeros((0, 3)),), {}, ValueError, r"\(0, 3\)"),
        (([1.0, 2.0],), {}, TypeError, "list"),
        ((np.zeros(3),), {}, TypeError, "ndarray"),
        ((MATRIX, 1.0), {}, TypeError, "axis .* 1.0"),
        ((MATRIX, (0, 1)), {}, TypeError, r"axis .* \(0, 1\)"),
        ((MATRIX, 0, 1), {}, TypeError, "keepdims .* 1"),
        ((MATRIX,), {"stream": "gpu"}, TypeError, "stream .* 'gpu'"),
        ((mx.broadcast_to(mx.array(1), (65536, 32768)),), {}, OverflowError, r"2\^31"),
    ],
)
def test_a_bad_call_raises_what_mlx_raises_and_names_the_cause(op, args, kwargs, error, named):
    with pytest.raises(error):
        mx.argmax(*args, **kwargs)
    with pytest.raises(error, match=rf"^\[{op.name}\] .*{named}"):
        op(*args, **kwargs)


def test_a_numpy_integer_is_an_axis():
    assert ARGMAX(MATRIX, np.int64(-1)).shape == (2,)


def test_an_array_that_stands_for_an_integer_may_change_between_calls():
    k = mx.array(1)
    assert mlx_argred.topk(MATRIX, k).shape == (2, 1)
    k += 1
    assert mlx_argred.topk(MATRIX, k).shape == (2, 2)
    axes = namedtuple("Axes", "first")(k - 2)
    assert mlx_argred.sum(MATRIX, axes).shape == (3,)
    axes[0].__iadd__(1)
    assert mlx_argred.sum(MATRIX, axes).shape == (2,)


@pytest.mark.parametrize("axes", [[0, 1], range(2), np.array([1, 0]), mx.array([0, -1])], ids=repr)
def test_any_sequence_of_axes_that_mlx_takes(axes):
    assert mlx_argred.sum(MATRIX, axes).shape == mx.sum(MATRIX, axes).shape == ()


def test_a_good_call_does_not_let_an_equal_bad_one_through():
    for good, bad in [((1,), (1.0,)), (((0, 1),), ((0, 1.0),)), ((0, True), (0, 1))]:
        mlx_argred.sum(MATRIX, *good)
        with pytest.raises(TypeError, match=r"^\[sum\] "):
            mlx_argred.sum(MATRIX, *bad)


def test_equal_streams_share_what_was_prepared():
    calls = []

    def prepare(call):
        calls.append(call)

    for stream in [mx.default_stream(mx.cpu) for _ in range(3)]:
        prepared(prepare, "test", MATRIX, stream)
    assert len(calls) == 1


def test_the_same_call_follows_the_threads_backend():
    def backend_name(call):
        return call.backend.name

    def name():
        return prepared(backend_name, "test", MATRIX, mx.cpu)

    with using(backend_of("checker")):
        assert name() == "metal"
    with mlx_argred.stock_ops():
        assert name() == "stock"
    assert name() == mlx_argred.backend(mx.cpu)


@each_op([ARGMAX, ARGMIN])
def test_complex_goes_to_the_stock_op(op):
    a = mx.array([[1 + 2j, 1 + 3j, -4j], [2j, 1j, 5]])
    stock = getattr(mx, op.name)(a, 1, True, stream=mx.cpu)
    assert op(a, 1, True, stream=mx.cpu).tolist() == stock.tolist()


@each_op(OPS[2:])
def test_complex_is_refused_where_mlx_has_no_such_op(op):
    with pytest.raises(TypeError, match=rf"^\[{op.name}\] complex64"):
        op(mx.array([1j]))


def test_float64_on_a_gpu_is_refused(kernel_target):
    with pytest.raises(ValueError, match="float64"):
        ARGMAX(mx.zeros(3, mx.float64, stream=mx.cpu))


def test_backend_follows_the_stream():
    on_cpu = [mx.cpu, mx.Device(mx.cpu), mx.new_stream(mx.cpu), mx.new_thread_local_stream(mx.cpu)]
    assert {mlx_argred.backend(stream) for stream in on_cpu} == {
        "cpu" if cpu_backend() else "stock"
    }
    if HAS_GPU:
        assert mlx_argred.backend() == ("metal" if mx.metal.is_available() else "cuda")
    else:
        with pytest.raises(ValueError, match="no GPU"):
            mlx_argred.backend(mx.gpu)


def test_stock_ops_nests_and_holds_for_the_calling_thread_only():
    usual = mlx_argred.backend(mx.cpu)
    with ThreadPoolExecutor(1) as pool, using(backend_of("checker")):
        with pytest.raises(KeyError), mlx_argred.stock_ops():
            assert pool.submit(mlx_argred.backend, mx.cpu).result() == usual
            assert mlx_argred.backend() == "stock"
            raise KeyError
        assert mlx_argred.backend() == "metal"
        assert pool.submit(mlx_argred.backend, mx.cpu).result() == usual
