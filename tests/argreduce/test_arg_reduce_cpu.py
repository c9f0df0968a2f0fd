"""The edges of the CPU extension's traversals, and its primitive's own rules."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import mlx.core as mx
import numpy as np
import pytest

from arrays import awkward, each_dtype, each_width, noise, numbers_of
from mlx_argred._backends import backend_for, using
from oracle import ARGMAX, MAX_WITH_INDICES, MIN_WITH_INDICES, OPS, check, check_result

pytestmark = pytest.mark.usefixtures("on_the_extension")

NANARGMAX = OPS[2]


def check_both_ways(shape, dtype, axis, view=lambda a: a):
    check(MIN_WITH_INDICES, view(noise(shape, dtype)), axis)
    check(NANARGMAX, view(awkward(shape, dtype, axis or 0)), axis)


@each_width
def test_a_winner_is_found_at_every_position_of_every_short_length(native_target, dtype):
    for length in [*range(1, 70), 127, 128, 129, 255, 256, 257, 511, 513, 1025, 2111]:
        # Row i has its first best element at i, and ties with it from there on.
        steps = mx.triu(mx.ones((length, length), dtype))
        for a, axis in [(steps, 1), (mx.contiguous(steps.T), 0)]:
            assert ARGMAX(a, axis).tolist() == list(range(length))


@each_width
def test_rows_fill_any_number_of_vectors_and_panels(native_target, dtype):
    for rows, length in product((15, 16, 63, 65, 4097), (2, 3, 7, 21, 100)):
        check_both_ways((rows, length), dtype, 1)


@each_width
def test_columns_of_any_width(native_target, dtype):
    for length, width in product((5, 300), (2, 3, 5, 8, 17, 32, 33, 65, 300, 4099)):
        check_both_ways((length, width), dtype, 0)
    check_both_ways((3001, 7), dtype, 0, lambda a: a[:, 2:5])


@each_width
def test_small_middle_axes(native_target, dtype):
    for length, width in product((2, 7, 255, 256), (2, 3, 4, 9, 16, 17, 63)):
        check_both_ways((70, length, width), dtype, 1)
    check_both_ways((3000, 4, 3), dtype, 1)
    check_both_ways((70, 9, 5), dtype, 1, lambda a: a[::-1, ::-1, :3])


@each_dtype([mx.uint8, mx.float16])
@pytest.mark.parametrize("width", [3, 70])
def test_a_column_may_be_longer_than_its_elements_can_count(native_target, dtype, width):
    length = 2**20 + 9 if width == 3 else 2**16 + 300
    firsts = np.linspace(255, length - 1, width).astype(int)
    a = mx.array(np.arange(length)[:, None] >= firsts).astype(dtype)
    assert ARGMAX(a, 0).tolist() == firsts.tolist()


@each_width
@pytest.mark.parametrize("step", [-2, -1, 2, 3, 4, 5])
def test_stepped_views_longer_than_a_packed_piece(native_target, dtype, step):
    for shape, axis in [((2, 41003), 1), ((11, 1500), 0), ((300, 20), 1), ((300, 20), None)]:
        check_both_ways(shape, dtype, axis, lambda a: a[:, ::step])


@each_width
def test_ties_across_a_views_axes_go_to_the_lowest_flat_index(native_target, dtype):
    sparse = mx.array(np.random.default_rng(0).random((130, 40, 9)) < 0.002).astype(dtype)
    for view in (sparse.T, sparse[:, :, :3], sparse[::-1, 1:], sparse.transpose(1, 0, 2)):
        check(MAX_WITH_INDICES, view, None)
        for mapped in range(3):
            rows = np.moveaxis(numbers_of(view), mapped, 0).reshape(view.shape[mapped], -1)
            assert mx.vmap(ARGMAX, mapped)(view).tolist() == rows.argmax(1).tolist()


def test_elements_need_not_be_aligned(native_target):
    a = noise((8 * 3000 + 1,), mx.uint8)[1:].view(mx.int64)
    for shape, axis in [((3000,), 0), ((1000, 3), 1), ((30, 100), 0)]:
        check(MAX_WITH_INDICES, a.reshape(shape), axis)


def test_a_view_is_read_in_place():
    base = mx.zeros((2048, 2048))
    mx.eval(base)
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    for view, axis in product((base.T, base[:, ::2], base[::-1, 1:]), (0, 1, None)):
        mx.eval(MAX_WITH_INDICES(view, axis))
    assert mx.get_peak_memory() - before < base.nbytes / 20


def test_streams_of_several_threads_share_the_helpers(native_target):
    backend = backend_for("test", mx.cpu)

    def work(seed):
        with mx.stream(mx.new_stream(mx.cpu)), using(backend):
            a = noise((200, 1000), seed=seed)
            results = [(MAX_WITH_INDICES(a, axis), axis) for axis in (0, 1, None) * 10]
            mx.eval(results)
            for result, axis in results:
                check_result(MAX_WITH_INDICES, result, a, axis)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_shapeless_trace_follows_any_shape_and_checks_it_again():
    compiled = mx.compile(lambda a: list(MAX_WITH_INDICES(a, 1)), shapeless=True)
    for shape in [(0, 3), (2, 1), (4, 300), (0, 5)]:
        a = noise(shape)
        values, indices = compiled(a)
        assert indices.tolist() == np.argmax(np.array(a), 1).tolist()
        assert values.tolist() == np.max(np.array(a), 1).tolist()
    with pytest.raises(ValueError, match="empty axis"):
        compiled(mx.zeros((2, 0)))

    flat = mx.compile(lambda a: ARGMAX(a), shapeless=True)
    assert flat(mx.array([[1, 2]])).item() == 1
    with pytest.raises(OverflowError, match=r"2\^31"):
        flat(mx.broadcast_to(mx.array(1), (65536, 32768)))


def test_export_raises_outside_stock_ops(tmp_path):
    with pytest.raises(ValueError, match="mlx_argred"):
        mx.export_function(str(tmp_path / "function.mlxfn"), ARGMAX, mx.zeros(3))
