"""The GPU backend's graphs can be recorded and replayed. This much needs no GPU."""

from functools import partial

import mlx.core as mx
import pytest

import mlx_argred
from mlx_argred._backends import using
from mlx_argred._backends.gpu import GpuBackend
from mlx_argred._backends.gpu.devices import NVIDIA
from mlx_argred._backends.gpu.kernels import Kernels

PER_ROW = mx.array([0.5, 0.9])


@pytest.mark.parametrize(
    "op",
    [
        partial(mlx_argred.mean, axis=-1),
        partial(mlx_argred.argtopk, k=8),
        partial(mlx_argred.topk, k=9000),
        partial(mlx_argred.sample, top_k=5),
        partial(mlx_argred.sample_with_logprobs, temperature=PER_ROW, top_p=PER_ROW),
        mlx_argred.lm.make_sampler(0.7),
    ],
)
@pytest.mark.parametrize("evaluates", [False, True])
def test_launches_are_built_twice_and_then_replayed(op, evaluates):
    launches = []

    def launch(*, inputs, output_shapes, output_dtypes, **_):
        launches.append(None)
        return mx.depends(list(map(mx.zeros, output_shapes, output_dtypes)), inputs)

    counts = []
    with mx.stream(mx.cpu), using(GpuBackend(Kernels("metal", lambda **_: launch), NVIDIA)):
        for _ in range(4):
            result = op(mx.ones((2, 100000)))
            mx.eval(result if evaluates else [])
            counts.append(len(launches))
    assert counts == [counts[0], *[2 * counts[0]] * 3]
