"""A call with a stream leaves nothing to the default one, which may be another device's."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import mlx.core as mx
import pytest

import mlx_argred
from arrays import noise
from oracle import OPS
from reduce_oracle import REDUCTIONS

ROWS = mx.array([[3, 9, 1], [4, 4, 8]])
KEY = mx.random.key(0)  # MLX moves its global random state on the default stream
CALLS = [
    *(partial(getattr(mlx_argred, op.name), axis=axis) for op in OPS for axis in (None, 1)),
    *(partial(getattr(mlx_argred, op), axis=axis) for op in REDUCTIONS for axis in (None, (0, 2))),
    partial(mlx_argred.max, axis=1, keepdims=True, initial=0),
    *(
        partial(mlx_argred.topk_with_indices, k=2, axis=axis, lengths=lengths, skip_nan=True)
        for axis in (None, 1, -1)
        for lengths in (None, 1, 3, mx.array(2))
    ),
    partial(mlx_argred.sample, top_k=5, top_p=0.8, key=KEY),
    partial(mlx_argred.sample, temperature=0, axis=1, key=KEY),
    partial(mlx_argred.sample_with_logprobs, top_k=ROWS, min_p=0.1, key=KEY),
    partial(mlx_argred.top_logprobs, n=2, axis=1),
    partial(mlx_argred.route, k=2, groups=4, keep_groups=2, bias=mx.ones(12), normalize=True),
    partial(mlx_argred.penalize, history=ROWS[..., None], frequency=ROWS, repetition=2),
]
mx.eval([call.keywords for call in CALLS])


@pytest.mark.parametrize("by_context", [False, True])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.func.__name__)
def test_a_call_and_its_transforms_run_on_the_given_stream(traced, call, by_context):
    device = mx.default_device()
    stream, a = mx.default_stream(device), noise((2, 3, 12))
    # MLX refuses to evaluate anything on another thread's stream.
    with ThreadPoolExecutor(1) as pool:
        unusable = pool.submit(mx.new_stream, device).result()

    def values(a):
        with mx.stream(stream) if by_context else nullcontext():
            results = call(a, stream=None if by_context else stream)
        floats = [r for r in results if r.dtype == a.dtype] if isinstance(results, tuple) else []
        return floats[0] if floats else results

    mx.eval(a, usual := values(a), pair := mx.stack([a, a]))
    with mx.stream(unusable):
        mx.eval(values(a), mx.vmap(values)(pair))
        if usual.dtype == a.dtype:
            mx.eval(mx.vjp(values, [a], [usual]), mx.jvp(values, [a], [a]))
        with pytest.raises(RuntimeError, match="no Stream"):
            mx.eval(-a)
