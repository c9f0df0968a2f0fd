"""Each test here fails if MLX changes one of the undocumented behaviours that we rely on."""

import io

import mlx.core as mx
import numpy as np
import pytest

import mlx_argred
from arrays import noise
from mlx_argred._core import mlx_quirks as quirks
from targets import forcing, metal_sources, needs_checker, needs_cuda

TRANSFORMS = {
    "vmap": lambda f: mx.vmap(f)(mx.ones((2, 1))),
    "grad": lambda f: mx.grad(lambda a: f(a).sum())(mx.ones(1)),
    "jvp": lambda f: mx.jvp(f, [mx.ones(1)], [mx.ones(1)]),
    "compile": lambda f: mx.compile(f)(mx.ones(1)),
    "shapeless": lambda f: mx.compile(f, shapeless=True)(mx.ones(1)),
    "export": lambda f: mx.export_function(lambda record: None, f, mx.ones(1)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_tracing_and_tracing_shapeless_see_each_transform(name):
    seen = []

    def function(a):
        mx.grad(lambda weight: (weight * a).sum())(mx.array(1.0))
        seen.append((quirks.tracing(), quirks.tracing_shapeless()))
        return a + 1

    TRANSFORMS[name](function)
    assert seen == [(True, name == "shapeless")]


def test_tracing_is_false_outside_a_transform_on_any_stream():
    with mx.stream(mx.new_stream(mx.cpu)):
        assert [quirks.tracing() for _ in range(3)] == [False] * 3
    assert not quirks.tracing()


def test_replayed_records_once_without_rules_and_steps_aside_in_a_transform():
    runs = []
    double = quirks.replayed(lambda a: runs.append(quirks.tracing()) or [a * 2])
    assert [double(mx.array(n))[0].item() for n in range(4)] == [0, 2, 4, 6]
    assert runs == [False, False]
    assert mx.vmap(double)(mx.array([1, 2]))[0].tolist() == [2, 4]
    assert runs[2:] == [True]


def test_the_extension_sees_tracing_and_tracing_shapeless(on_the_extension):
    compiled = mx.compile(lambda a: mlx_argred.topk(a, 1), shapeless=True)
    compiled(mx.ones(1))
    assert compiled(mx.array([1.0, 5.0])).tolist() == [5]
    with pytest.raises(ValueError, match="derivative"):
        mx.compile(mx.grad(mlx_argred.sum), shapeless=True)(mx.ones(2))


def test_guarded_refuses_an_empty_axis_and_derivatives():
    def guard(a):
        return quirks.guarded(a, refuse_empty=True)

    for function in (guard, mx.vmap(guard)):
        compiled = mx.compile(function, shapeless=True)
        for a in (noise((2, 3)), noise((5, 1))):
            np.testing.assert_array_equal(compiled(a), a)
        with pytest.raises(ValueError, match="conv"):
            compiled(mx.zeros((2, 0)))
    for transform in (mx.jvp, mx.vjp):
        with pytest.raises(ValueError):
            mx.compile(lambda a: transform(guard, [a], [a])[1], shapeless=True)(noise((2, 3)))  # noqa: B023


def test_without_overlap_lets_mlx_sum_windows():
    windows = mx.as_strided(mx.arange(64.0), (8, 16), (4, 1))
    for axis in (0, 1, None):
        total = quirks.without_overlap(windows).sum(axis, stream=mx.cpu)
        np.testing.assert_array_equal(total, np.array(windows).sum(axis))


def test_lowest_k_gives_ties_to_the_first():
    keys = np.random.default_rng(0).integers(3, size=(20, 500))
    chosen = np.sort(quirks.lowest_k(mx.array(keys), 40))
    np.testing.assert_array_equal(chosen, np.sort(np.argsort(keys, kind="stable")[:, :40]))


def test_a_carrier_keeps_the_strides_of_its_unit_axes():
    numbers = (7, 0, -1, 2**40)
    carrier = quirks.carrier(numbers, mx.cpu)
    mx.eval(carrier)
    assert memoryview(carrier).strides == numbers


def test_next_key_moves_the_state_as_a_draw_does():
    mx.random.seed(4)
    keys = [quirks.next_key(None).tolist() for _ in range(2)]
    mx.random.seed(4)
    mx.random.uniform()
    assert keys == [mx.random.key(4).tolist(), mx.random.state[0].tolist()]


def test_as_subclass_adds_no_op():
    class Subclass(mx.array):
        pass

    a = quirks.as_subclass(Subclass, mx.array([1, 2]))
    mx.export_to_dot(graph := io.StringIO(), a)
    assert (type(a), "label" in graph.getvalue(), a.tolist()) == (Subclass, False, [1, 2])


def test_canonical_stream_joins_equal_streams_and_no_others():
    first, again = (quirks.canonical_stream(mx.default_stream(mx.cpu)) for _ in range(2))
    others = [mx.new_stream(mx.cpu), mx.new_thread_local_stream(mx.cpu), mx.cpu]
    assert first is again
    assert all(quirks.canonical_stream(other) is not first for other in others)


@needs_checker
def test_min_device_elements_is_where_metal_changes_address_space():
    for size, space in [(-1, "constant"), (0, "device")]:
        with metal_sources() as (kernels, sources), forcing("checker", None, kernels):
            mlx_argred.argmax(mx.ones(quirks.MIN_DEVICE_ELEMENTS + size))
        assert f"const {space} float* x " in sources.pop()


@pytest.mark.gpu
def test_max_kernel_rank_axes_reach_a_kernel():
    a = noise((2,) * quirks.MAX_KERNEL_RANK)
    assert mlx_argred.argmax(a.T, 4).tolist() == np.array(a).T.argmax(4).tolist()


@needs_cuda
def test_cuda_toolchain_names_this_gpu():
    assert quirks.cuda_toolchain().architecture == mx.device_info(mx.gpu)["architecture"]


@needs_cuda
def test_mlx_loads_what_lies_where_generated_cuda_kernel_says():
    """The entry holds another kernel than the source does, so the result shows which one ran."""
    from mlx_argred._backends.gpu.cuda_cache import compile_cubin

    definition = {"name": "argred_test", "input_names": ["x"], "output_names": ["out"]}
    definition["source"] = "out[0] = 1;"
    kernel = quirks.generated_cuda_kernel(definition, quirks.Signature((mx.int32,), (mx.int32,)))
    other = "__global__ void other(const int* x, int* out) { out[0] = 2; }"
    binary, symbol = compile_cubin(other, "other", quirks.cuda_toolchain().architecture)
    kernel.binary_path.parent.mkdir(parents=True, exist_ok=True)
    kernel.names_path.write_text(f"{kernel.function}\t{symbol}\n")
    kernel.binary_path.write_bytes(binary + b"a checksum")
    (out,) = mx.fast.cuda_kernel(**definition)(
        inputs=[mx.array([0])],
        output_shapes=[(1,)],
        output_dtypes=[mx.int32],
        grid=(1, 1, 1),
        threadgroup=(1, 1, 1),
    )
    assert out.item() == 2
