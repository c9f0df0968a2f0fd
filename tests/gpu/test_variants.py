"""Decoding at any batch size, with any settings, compiles a small fixed set of kernels."""

import mlx.core as mx
import pytest

from mlx_argred._backends import using
from mlx_argred._backends.gpu import GpuBackend
from mlx_argred._backends.gpu.devices import NVIDIA, apple_device
from mlx_argred.lm import make_sampler
from mlx_argred.lm.batch import Batch
from mlx_argred.lm.processors import KnownProcessor
from mlx_argred.topk import topk_with_indices
from targets import metal_sources, needs_checker

SAMPLERS = [make_sampler(), make_sampler(0.7), make_sampler(1.0, 0.9, 0.1, top_k=50)]
PENALTY = KnownProcessor(None, "presence", 1.0, 20)


@needs_checker
@pytest.mark.parametrize(("device", "count"), [(NVIDIA, 7), (apple_device("Apple M1"), 11)])
def test_a_server_compiles_the_same_few_kernels_at_every_batch_size(device, count):
    with metal_sources() as (kernels, sources), using(GpuBackend(kernels, device)):
        for rows in range(1, 257):
            logits, inputs = mx.zeros((rows, 151936), mx.bfloat16), mx.zeros(rows, mx.uint32)
            for samplers in (SAMPLERS[:1], SAMPLERS[2:], SAMPLERS):
                batch = Batch((samplers * rows)[:rows], [[PENALTY]] * rows, [[1]] * rows)
                batch.step(logits, inputs, None)
            topk_with_indices(logits, 1 + rows % 11)
    assert len(sources) == count
