"""What Metal's compiler is given: how large it is, and what an optimiser makes of it."""

import re
from functools import partial

import mlx.core as mx
import pytest

import mlx_argred
from arrays import noise
from metal_checker.build import optimised_ir
from mlx_argred._backends.gpu.topk.plan import TopKPlan
from targets import PLANS, forcing, metal_sources, needs_checker

pytestmark = needs_checker


def chained_byte_accesses(ir):
    """One-byte loads and stores of device memory whose address is an offset from an offset."""
    found = []
    for function in ir.split("\ndefine ")[1:]:
        parents = dict(re.findall(r"(%\S+) = getelementptr [^,]+, ptr[^%,]* (%[^,]+),", function))
        accesses = re.findall(r"(?:load i8|store i8 [^,]+), ptr[^%,]* (%[^,]+),", function)
        arguments = set(re.findall(r"%\w+", function.partition("\n")[0]))
        for address in accesses:
            chain = [address]
            while chain[-1] in parents:
                chain.append(parents[chain[-1]])
            if len(chain) > 2 and chain[-1] in arguments:
                found.append(address)
    return found


@pytest.mark.parametrize(
    ("op", "plan"),
    [
        (mlx_argred.max_with_indices, PLANS["rows-or-columns"]),
        (mlx_argred.max, PLANS["columns-or-rows"]),
        (mlx_argred.topk, TopKPlan("short", 32, 4)),
        (mlx_argred.topk, TopKPlan("select", 256, 3, 1)),
        (mlx_argred.topk, TopKPlan("merge", 128, 1)),
    ],
    ids=["arg-reduce", "reduce", "short-top-k", "select", "sort"],
)
def test_no_one_byte_access_has_a_chain_of_offsets(op, plan):
    with metal_sources() as (kernels, sources), forcing("checker", plan, kernels):
        op(noise((4, 100), mx.int8), 1)
    for source in sources:
        ir = optimised_ir(source)
        assert "load i8" in ir
        assert not chained_byte_accesses(ir)


@pytest.mark.parametrize(
    ("op", "shape", "most"),
    [
        (mlx_argred.argmax, (1, 151936), 14_000),
        (mlx_argred.argmax, (32, 151936), 16_000),
        (mlx_argred.logsumexp, (1, 151936), 17_000),
        (partial(mlx_argred.argtopk, k=8), (1, 128), 11_000),
        (partial(mlx_argred.argtopk, k=50), (1, 151936), 20_500),
        (mlx_argred.sample, (1, 151936), 30_000),
    ],
)
def test_the_source_that_mlx_hashes_at_each_launch_is_short(op, shape, most):
    with metal_sources() as (kernels, sources), forcing("checker", None, kernels):
        op(mx.zeros(shape, mx.bfloat16), axis=-1)
    assert max(map(len, sources)) < most
