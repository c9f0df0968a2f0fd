"""Fixtures that run one test on every backend this machine has."""

import sys
from contextlib import nullcontext
from pathlib import Path

import mlx.core as mx
import pytest
from hypothesis import HealthCheck, settings

import mlx_argred
import targets
from mlx_argred._backends import using
from mlx_argred._backends.cpu import CpuBackend, cpu_backend

# For `benchmarks`. It comes last, so that an installed package is the one under test.
sys.path.append(str(Path(__file__).parents[1]))
pytest.register_assert_rewrite("reduce_oracle", "oracle", "sampling_oracle")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not targets.HAS_GPU:
        pytest.skip("no GPU")


def _native_backends():
    """The extension at each width, on one thread and on three that split even the least input."""
    if cpu_backend() is None:
        return {}
    from mlx_argred._backends.cpu._native import Engine, isas

    backends = {}
    for isa in isas():
        backends[f"cpu-{isa}"] = CpuBackend(Engine(isa, threads=1))
        backends[f"cpu-{isa}-split"] = CpuBackend(Engine(isa, threads=3, bytes_per_thread=64))
    return backends


NATIVE = _native_backends()


def _enter(name):
    if name == "checker":
        context = using(targets.backend_of(name))
    elif name == "rules":
        context = using(targets.RULES)
    elif name in NATIVE:
        context = using(NATIVE[name])
    else:
        context = mlx_argred.stock_ops() if name == "stock" else nullcontext()
    # Metal's stock ops flush subnormals, so on a Mac the stock backend is tested on the CPU.
    on_cpu = name in ("cpu", "checker", *NATIVE) or (name != "gpu" and mx.metal.is_available())
    device = mx.cpu if on_cpu else mx.default_device()
    with mx.stream(device), context:
        yield name


@pytest.fixture(params=[targets.CPU, *NATIVE, targets.STOCK, targets.CHECKER, targets.GPU])
def target(request):
    """Every backend."""
    yield from _enter(request.param)


@pytest.fixture(params=[targets.CPU, targets.STOCK, targets.GPU])
def lazy_target(request):
    """Every backend that can be traced. The checker runs each launch at once."""
    yield from _enter(request.param)


@pytest.fixture(params=list(NATIVE))
def native_target(request):
    """Every way to run the CPU extension."""
    yield from _enter(request.param)


@pytest.fixture
def on_the_extension():
    if cpu_backend() is None:
        pytest.skip("needs the CPU extension")
    with mx.stream(mx.cpu):
        yield


@pytest.fixture(params=[targets.CHECKER, targets.GPU])
def kernel_target(request):
    """Every backend that runs the files in metal/."""
    yield from _enter(request.param)


@pytest.fixture(params=[targets.CPU, targets.STOCK, "rules", targets.GPU])
def traced(request):
    """Every set of transform rules."""
    yield from _enter(request.param)


@pytest.fixture(scope="session")
def model():
    """A small real model, and its tokenizer."""
    from mlx_lm import load

    return load(targets.MODEL)
