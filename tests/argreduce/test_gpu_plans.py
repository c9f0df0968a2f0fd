"""Every plan gives the same answer, and the planner only makes plans that a device can launch."""

from itertools import product

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrays import GPU_DTYPES, ONE_OF_EACH_WIDTH, VIEWS, awkward, each_dtype, noise
from mlx_argred._backends import backend_for
from mlx_argred._backends.gpu.devices import NVIDIA, apple_cores, apple_device
from mlx_argred._backends.gpu.planning import Problem
from mlx_argred._backends.gpu.reduce.plan import Plan, plan_merge, plan_reduction
from mlx_argred._core.requests import ArgReduction, Order, kept_axes
from oracle import ARGMAX, MAX_WITH_INDICES, MIN_WITH_INDICES, check, each_op
from reduce_oracle import check_reduction
from targets import (
    PLANS,
    along_plan,
    checker_kernels,
    counting_variants,
    for_dtype,
    forcing,
    needs_checker,
)

each_plan = pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)


@each_dtype(GPU_DTYPES)
@each_op()
def test_every_variant_gives_numpys_answer(kernel_target, op, dtype):
    rows = mx.concatenate([awkward((12, 150), dtype), noise((4, 150), dtype)])
    for plan in PLANS.values():
        if plan.count_bits == 32 or op == MAX_WITH_INDICES:
            with forcing(kernel_target, for_dtype(plan, dtype)):
                check(op, *along_plan(rows, plan))


@each_plan
@pytest.mark.parametrize("winner", [1.0, float("nan")])
def test_winners_and_ties_at_pack_lane_and_chunk_edges(kernel_target, plan, winner):
    pack = 1 if plan.columns else 8
    chunk, sweep = pack * plan.lanes, pack * plan.lanes * plan.splits
    length = 5 * sweep + 43  # odd, so that the rows start at every alignment
    edges = {0, pack, 32 * pack, chunk, sweep, 4 * sweep, length - 3, length}
    places = sorted({min(max(edge + step, 0), length - 1) for edge in edges for step in (-1, 0)})
    pairs = [(first, second) for first in places for second in places if first <= second]
    pairs += pairs[: -len(pairs) % 4]
    rows = np.zeros((len(pairs), length), np.float32)
    np.put_along_axis(rows, np.array(pairs), winner, 1)
    with forcing(kernel_target, plan):
        indices = ARGMAX(*along_plan(mx.array(rows, mx.bfloat16), plan))
    assert indices.tolist() == [first for first, _ in pairs]


@each_plan
def test_every_plan_reads_every_view(kernel_target, plan):
    base = noise((6, 10, 44), mx.bfloat16)
    views = [view(base) for view in VIEWS.values()] + [base[:, :, 1:41], base[:, :, ::-1]]
    with forcing(kernel_target, plan):
        for a, axis in product(views, (0, 1, 2, None)):
            check(MIN_WITH_INDICES, a, axis)


@each_plan
def test_every_plan_folds_reversed_axes(kernel_target, plan):
    base = noise((6, 10, 44), mx.bfloat16)
    views = [base[:, :, ::-1], base[::-1, ::-1, ::-1], base[:, 1:, 40:2:-1].transpose(2, 0, 1)]
    with forcing(kernel_target, plan):
        for a, axis in product(views, (0, 2, (0, 2), None)):
            check_reduction("sum", a, axis)


@each_dtype(ONE_OF_EACH_WIDTH)
def test_a_row_in_runs_that_start_at_every_alignment(kernel_target, dtype):
    for run in (3, 15, 16, 17, 31, 47, 101):
        for best in (0, run // 2, run - 1):
            rows = np.zeros((18, run + 1))
            rows[best % 17 :, best] = 1
            check(ARGMAX, mx.array(rows, dtype)[:, :run], None)


def test_a_merge_of_many_splits(kernel_target):
    for splits in (33, 129, 1100):
        with forcing(kernel_target, Plan(lanes=1, across=32, splits=splits)):
            check(MAX_WITH_INDICES, mx.round(noise((3, 5000))), 1)


@pytest.mark.parametrize("axes", [(0, 2), (0, 1), (1, 3), (0, 1, 2), ()])
def test_the_axes_that_vmap_leaves_need_not_be_neighbours(kernel_target, axes):
    a = noise((3, 5, 6, 8))
    reduction = ArgReduction(axes, False, Order(largest=True), False)
    (indices,) = backend_for("argmax", None).prepare(reduction, a.shape, a.dtype, None)(a)
    moved = np.array(a).transpose(*kept_axes(axes, 4), *axes)
    assert indices.tolist() == moved.reshape(*indices.shape, -1).argmax(-1).tolist()


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernels_compile_as_later_metal_versions(version):
    for name in ("threadgroup", "split", "column-pack-split", "columns-or-rows"):
        plan = PLANS[name]
        with mx.stream(mx.cpu), forcing("checker", plan, checker_kernels(version)):
            check(MAX_WITH_INDICES, *along_plan(noise((4, 100)), plan))


def test_a_growing_length_needs_at_most_three_kernels(kernel_target):
    with counting_variants(kernel_target) as compiled:
        for length in [*range(8, 40), 1000, 1001, 30000, 100001]:
            check(ARGMAX, noise((1, length), mx.float16), -1)
    assert compiled() <= 3


@st.composite
def problems(draw):
    sizes = st.integers(1, 40) | st.integers(0, 30).flatmap(
        lambda n: st.integers(2**n, 2 * 2**n - 1)
    )
    inner = draw(st.just(1) | sizes)
    return Problem(draw(sizes) * inner, draw(sizes), inner, draw(st.sampled_from([1, 2, 4, 8])))


@settings(max_examples=1000)
@given(problems(), st.just(NVIDIA) | st.integers(7, 80).map(apple_cores), st.booleans())
def test_a_plan_fits_its_device(problem, device, decoding):
    plan = plan_reduction(problem, device, decoding)
    for launch in (plan, plan_merge(problem.outputs, plan.splits)):
        threads = launch.lanes * launch.across
        assert threads.bit_count() == 1
        assert 32 <= threads <= device.max_threads
        assert launch.max_groups * threads < 2**31
    assert 1 <= plan.splits < 65536
    assert plan.count_bits == 64 or problem.outputs < 2**31
    for traversal in (plan, plan.other or plan):
        assert traversal.lanes * traversal.across == plan.lanes * plan.across
        assert traversal.columns <= 1 or traversal.columns * problem.itemsize in (4, 8, 16)
    if plan.other and not plan.columns:
        assert plan.other.across * plan.other.columns >= plan.across
    if plan.splits > 1:
        state_bytes = 32 if problem.itemsize == 8 else 16
        assert plan.splits * state_bytes < 0.05 * problem.length * problem.itemsize


@pytest.mark.parametrize("device", [NVIDIA, apple_cores(7), apple_cores(80)])
def test_the_planner_uses_each_traversal_where_it_belongs(device):
    def plan(outputs, length, inner=1):
        return plan_reduction(Problem(outputs, length, inner, 4), device)

    assert plan(2**22, 8).lanes == 1
    assert plan(65536, 1024).lanes in (32, 64)
    assert plan(4096, 50000).lanes > 32
    assert plan(1, 2**26).splits >= device.cores
    assert plan(8192, 8192, inner=8192).columns == 4


def test_a_loop_that_is_bound_by_the_host_gets_a_row_of_logits_in_one_launch():
    logits = Problem(1, 151936, 1, 2)
    assert plan_reduction(logits, NVIDIA).splits > 1
    assert plan_reduction(logits, NVIDIA, decoding=True).splits == 1


def test_apple_tiers_are_read_from_the_name():
    names = [
        "Apple M1",
        "Apple M3 Pro",
        "Apple M4 Max",
        "Apple M3 Ultra",
        "Apple Paravirtual device",
    ]
    assert [apple_device(name).cores for name in names] == [10, 20, 40, 80, 10]
