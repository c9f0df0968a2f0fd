"""Fixtures that run one test on every backend this machine has."""

from contextlib import nullcontext

import mlx.core as mx
import pytest
from hypothesis import HealthCheck, settings

import mlx_argred
import targets
from mlx_argred._backends import using

pytest.register_assert_rewrite("oracle")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def _enter(name):
    if name == "checker":
        context = using(targets.backend_of(name))
    else:
        context = mlx_argred.stock_ops() if name == "stock" else nullcontext()
    device = mx.cpu if name in ("cpu", "checker") else mx.default_device()
    with mx.stream(device), context, targets.eager() if name == "checker" else nullcontext():
        yield name


@pytest.fixture(params=[targets.CPU, targets.STOCK, targets.CHECKER, targets.GPU])
def target(request):
    """Every backend."""
    yield from _enter(request.param)


@pytest.fixture(params=[targets.CPU, targets.STOCK, targets.GPU])
def lazy_target(request):
    """Every backend that can be traced. The checker runs each launch at once."""
    yield from _enter(request.param)


@pytest.fixture(params=[targets.CHECKER, targets.GPU])
def kernel_target(request):
    """Every backend that runs the files in metal/."""
    yield from _enter(request.param)
