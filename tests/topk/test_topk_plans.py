"""Every top-k plan ranks as a stable sort does, and the planner's plans fit their device."""

from itertools import product

import mlx.core as mx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_argred
from arrays import GPU_DTYPES, ONE_OF_EACH_WIDTH, PATTERNS, awkward, each_dtype, noise
from mlx_argred._backends.gpu.devices import NVIDIA, apple_cores
from mlx_argred._backends.gpu.planning import Problem
from mlx_argred._backends.gpu.topk.plan import TopKPlan, plan_top_k
from oracle import check_top_k, check_top_k_result
from targets import checker_kernels, counting_variants, device_of, forcing, needs_checker

# Each plan with a length and a k that it can take.
PLANS = {
    "short-thread": (TopKPlan("short", 1, 8), 7, 3),
    "short-4-lanes": (TopKPlan("short", 4, 8), 30, 30),
    "short-4-items": (TopKPlan("short", 32, 4), 100, 40),
    "short-16-items": (TopKPlan("short", 32, 16), 512, 10),
    "tournament": (TopKPlan("tournament", 32, 1, max_groups=1), 1100, 40),
    "select-all": (TopKPlan("select", 256, 3), 300, 100),
    "select": (TopKPlan("select", 256, 3), 3001, 50),
    "select-without-slack": (TopKPlan("select", 256, 3, max_groups=2), 3001, 768),
    "few-tiles": (TopKPlan("select", 256, 3, 64, 32), 3001, 50),
    "pack-tiles": (TopKPlan("select", 256, 3, 1), 3001, 50),
    "large-tiles": (TopKPlan("select", 256, 3, 16, 2, max_groups=2), 9001, 5),
    "select-merge": (TopKPlan("select-merge", 128, 1), 3001, 300),
    "select-merge-tiles": (TopKPlan("select-merge", 128, 1, 1, max_groups=2), 9001, 300),
    "merge": (TopKPlan("merge", 128, 1, max_groups=5), 2100, 2050),
    "merge-one-run": (TopKPlan("merge", 32, 7, max_groups=2), 200, 150),
}
each_plan = pytest.mark.parametrize(("plan", "length", "k"), PLANS.values(), ids=PLANS)


def rows_of_every_kind(length, dtype):
    plain = noise((1, length))
    patterns = [pattern(plain).astype(dtype) for pattern in PATTERNS.values()]
    return mx.concatenate([awkward((3, length), dtype), noise((1, length), dtype), *patterns])


@pytest.mark.parametrize("method", ["short", "tournament", "select", "merge"])
@each_dtype(ONE_OF_EACH_WIDTH)
def test_every_plan_ranks_as_a_stable_sort_does(kernel_target, dtype, method):
    for (plan, length, k), ties in product(PLANS.values(), ("first", "last")):
        if plan.method.endswith(method):
            with forcing(kernel_target, plan):
                check_top_k(rows_of_every_kind(length, dtype), k, ties=ties)


UNSORTED = [(TopKPlan("unsorted", 128, 16, max_groups=2), n, k) for n, k in [(2001, 700), (90, 90)]]


@each_dtype(ONE_OF_EACH_WIDTH)
def test_every_plan_takes_lengths_and_skips_nan(kernel_target, dtype):
    for (plan, length, k), ties in product([*PLANS.values(), *UNSORTED], ("first", "last")):
        rows = rows_of_every_kind(length, dtype)
        lengths = mx.array([length // 2, length + 1, k - 1, 0, length - 1, 1, k, -5, k + 1])
        options = {"ties": ties, "skip_nan": True, "sorted": plan.method != "unsorted"}
        with forcing(kernel_target, plan):
            check_top_k(rows, k, lengths=lengths, largest=dtype != mx.bfloat16, **options)


def test_a_length_may_end_anywhere_in_a_run_that_is_merged(kernel_target):
    with forcing(kernel_target, TopKPlan("merge", 32, 7)):
        check_top_k(noise((70, 700)), 600, lengths=mx.arange(70) * 10 + 1)


@each_dtype(GPU_DTYPES)
def test_the_unsorted_plan_gives_the_same_elements_and_repeats_its_order(kernel_target, dtype):
    for (plan, length, k), ties in product(UNSORTED, ("first", "last")):
        rows = rows_of_every_kind(length, dtype)
        with forcing(kernel_target, plan):
            first, second = (
                mlx_argred.topk_with_indices(rows, k, ties=ties, sorted=False) for _ in range(2)
            )
        check_top_k_result(*first, rows, k, ties=ties, sorted=False)
        assert mx.array_equal(first.indices, second.indices)


@needs_checker
@each_dtype(GPU_DTYPES)
@pytest.mark.parametrize("largest", [True, False])
def test_every_variant_passes_the_checker(dtype, largest):
    with mx.stream(mx.cpu):
        for plan, length, k in PLANS.values():
            a = mx.concatenate([awkward((1, length), dtype), noise((1, length), dtype)])
            with forcing("checker", plan):
                check_top_k(a, k, largest=largest)
                indices = mlx_argred.argtopk(a, k, largest=largest)
            check_top_k_result(None, indices, a, k, largest=largest)


@each_dtype(GPU_DTYPES)
def test_the_largest_k_that_one_threadgroup_sorts(kernel_target, dtype):
    for k in (1280, 2048, 2304, 2560):
        check_top_k(noise((1, 30000), dtype), k, largest=False)


@each_dtype([mx.uint8, mx.int64])
@pytest.mark.parametrize("length", [65, 160, 449, 1792, 2304])
def test_many_short_rows_with_a_large_k(kernel_target, dtype, length):
    rows = 2 * device_of(kernel_target).cores + 1
    check_top_k(noise((rows, length), dtype), length * 2 // 3)
    check_top_k(noise((rows, length), dtype), length // 5)


@pytest.mark.parametrize("length", [66, 400, 1024, 2304])
def test_few_rows_of_bytes_with_a_large_k(kernel_target, length):
    check_top_k(rows_of_every_kind(length, mx.int8), max(length // 3, 65))


@pytest.mark.parametrize("method", ["short", "tournament", "select", "merge"])
def test_every_plan_reads_strided_rows_and_counts_in_64_bits(kernel_target, method):
    for plan, length, k in PLANS.values():
        if plan.method.endswith(method):
            with forcing(kernel_target, plan._replace(count_bits=64)):
                check_top_k(noise((2, length, 3), mx.bfloat16)[:, ::-1], k, 1)


@needs_checker
@pytest.mark.parametrize("version", [320, 400, 410])
def test_the_kernels_compile_as_later_metal_versions(version):
    for plan, length, k in PLANS.values():
        with mx.stream(mx.cpu), forcing("checker", plan, checker_kernels(version)):
            check_top_k(noise((2, length)), k)
    with mx.stream(mx.cpu), forcing("checker", UNSORTED[0][0], checker_kernels(version)):
        check_top_k(noise((2, 90)), 50, sorted=False, lengths=mx.array([40, 70]))


@pytest.mark.parametrize(("rows_a_core", "length"), [(0.2, 40001), (1.1, 9001)])
def test_the_planner_selects_before_it_merges_a_large_input(kernel_target, rows_a_core, length):
    device = device_of(kernel_target)
    rows = round(rows_a_core * device.cores)
    assert plan_top_k(Problem(rows, length, 1, 4), 3000, device).method == "select-merge"
    check_top_k(noise((rows, length)), 3000)


@pytest.mark.parametrize("k", [512, 2048])
def test_growing_attention_rows_compile_nothing_new(kernel_target, k):
    scores = PATTERNS["masked"](noise((1, 131072)))
    with counting_variants(kernel_target) as compiled:
        for length in (2048, 2049, 2050, 4097, 9000, 16385, 70001, 131072):
            check_top_k(scores[:, :length], k)
            assert compiled() == 2


@settings(max_examples=1000)
@given(st.data(), st.just(NVIDIA) | st.integers(7, 80).map(apple_cores))
def test_a_plan_fits_its_problem_and_device(data, device):
    sizes = st.integers(0, 30).flatmap(lambda n: st.integers(2**n, 2 * 2**n - 1))
    length, itemsize = data.draw(sizes), data.draw(st.sampled_from([1, 2, 4, 8]))
    k = min(data.draw(sizes), length)
    plan = plan_top_k(
        Problem(data.draw(sizes), length, 1, itemsize), k, device, data.draw(st.booleans())
    )
    entries = plan.threads * plan.items
    if plan.method == "tournament":
        assert length < 2**16
        return
    if plan.method == "unsorted":
        assert length <= entries <= (48 << 10 if device is NVIDIA else 16 << 10) // 2
        return
    if plan.method == "short":
        assert length <= entries and plan.threads <= 32
        return
    assert plan.threads <= (1024 if device is NVIDIA else 256)
    assert entries * (16 if itemsize == 8 else 8) <= (48 if device is NVIDIA else 32) << 10
    if plan.method == "select":
        assert k <= plan.max_tiles <= entries
    if plan.tile_packs:
        tiles = length * itemsize // 16 // plan.tile_packs
        assert tiles * plan.tile_lanes // 128 < 65535
        assert tiles <= max(0.05 * length, 16 * k)
