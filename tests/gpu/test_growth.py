"""A decode loop whose length grows compiles a bounded number of kernels and holds memory flat."""

import mlx.core as mx
import pytest

import mlx_argred
from arrays import noise
from targets import counting_variants


@pytest.fixture
def compiled():
    with counting_variants("gpu") as count:
        yield count


@pytest.mark.gpu
def test_10000_steps_of_a_growing_row(compiled):
    scores, memory = noise((1, 72000)), []
    for step in range(10000):
        row = scores[:, : 2048 + 7 * step]
        top, best = mlx_argred.argtopk(row, 512), mlx_argred.argmax(row, -1)
        mx.eval(top, best, mlx_argred.logsumexp(row, -1), mlx_argred.sample(row, top_p=0.9))
        if step % 1000 == 999:
            assert top[0, 0].item() == best.item()
            mx.synchronize()
            memory.append(mx.get_active_memory())
    # Two kernels each for top-k and sampling, and three each for the reductions once they split.
    assert compiled() <= 10
    assert max(memory) - memory[0] < 100_000
