"""The checker refuses what Metal refuses, catches planted bugs, and runs the rest correctly."""

import re

import mlx.core as mx
import numpy as np
import pytest

import metal_checker
from metal_checker import Fault, Rejected
from metal_checker.preamble import mlx_header

pytestmark = pytest.mark.skipif(not metal_checker.AVAILABLE, reason="needs x86-64 Linux")

THREADS = 64
IDS = np.arange(THREADS)
SYNC = "threadgroup_barrier(mem_flags::mem_threadgroup);"
SIMD_SYNC = "simdgroup_barrier(mem_flags::mem_threadgroup);"
SHARED = "threadgroup float s[64];"
RELAXED = "memory_order_relaxed"
READS_DEVICE = "float f(const device float* p) { return *p; }"
PAIR = "struct alignas(8) Pair { float a, b; };"
# MLX binds an input of under 8 elements in constant space.
SMALL = np.arange(1, 8, dtype=np.float32)


def run(source, header="", *, x=None, skip=0, version=310, atomic=False, copy=False, **launch):
    """Runs `source` with thread index `i`, input `x` and output `o`.

    By default `x` counts up from `skip`, and lies that many floats past a 16-byte boundary.
    """
    kernel = metal_checker.metal_kernel(
        name="test",
        input_names=["x"],
        output_names=["o"],
        source=f"uint i = thread_position_in_grid.x;\n{source}",
        header=f"{header}\n",
        ensure_row_contiguous=copy,
        atomic_outputs=atomic,
        version=version,
    )
    defaults = {
        "grid": (THREADS, 1, 1),
        "threadgroup": (THREADS, 1, 1),
        "output_shapes": [(THREADS,)],
        "output_dtypes": [mx.float32],
        "init_value": 0,
    }
    if x is None:
        storage = mx.zeros(132)
        start = -np.array(storage, copy=False).ctypes.data % 16 // 4
        x = storage[start : start + 128]
        np.array(x, copy=False)[:] = np.arange(128)
        x = x[skip:]
    return kernel(inputs=[x], **defaults | launch)[0]


def case(name, outcome, source, header="", **options):
    return pytest.param(outcome, source, header, options, id=name)


def cases(*rows):
    return pytest.mark.parametrize(("outcome", "source", "header", "options"), rows)


@cases(
    case("bare pointer", "needs an address space", "const float* p = x;"),
    case("bare cast", "needs an address space", "o[i] = ((const float4*)x)[0].x;"),
    case("bare dependent reference", "needs an address", "", "template <class T> void f(T& a) {}"),
    case("bare member function", "Metal 4.1", "", "struct A { int f() { return 1; } };"),
    case("small input as device", "change its address", "o[i] = f(x);", READS_DEVICE, x=SMALL),
    case("constant cast to device", "change its address", "(const device float*)x;", x=SMALL),
    case("device cast to constant", "change its address", "(const constant float*)x;"),
    case("threadgroup as device", "no matching", f"{SHARED} f(s);", READS_DEVICE),
    case("device as thread", "no matching", "f(o[i]);", "void f(thread float& a) {}"),
    case("write to constant", "read-only", "", "void f(constant float* p) { *p = 1; }"),
    case("indexed 0-d input", "subscripted", "o[i] = x[0];", x=1.0),
    case("program-scope constexpr", "constant address space", "", "constexpr int k = 4;"),
    case("static local", "program scope", "static constant int k = 1;"),
    case("threadgroup variable in a helper", "non-kernel", "", f"void f() {{ {SHARED} }}"),
    case("thread id only in header", "undeclared", "ID;", "#define ID thread_index_in_simdgroup"),
    case("double", "double", "double d = x[i];"),
    case("long long", "long long", "o[i] = 1ull;"),
    case("float to bfloat", "conversion to bfloat", "bfloat b = x[i];"),
    case("64-bit simd_max", "conversion to bfloat", "simd_max(ulong(i));"),
    case("64-bit simd_shuffle_xor", "conversion to bfloat", "simd_shuffle_xor(ulong(i), 1);"),
    case("vote as integer", "no viable conversion", "ulong m = simd_ballot(true);"),
    case("plain fmax", "precise::", "o[i] = fmax(x[i], -FLT_MAX);"),
    case("plain fmin", "precise::", "o[i] = fmin(x[i], FLT_MAX);"),
    case("plain max of floats", "precise::", "o[i] = max(x[i], 0.0f);"),
    case("min of mixed types", "ambiguous", "min(3, i);"),
    case("as_type of another size", "same size", "as_type<ushort>(x[i]);"),
    case("64-bit atomic", "not an atomic type", "threadgroup atomic<ulong> a;"),
    case("acquire", "undeclared", "atomic_load_explicit(o, memory_order_acquire);", atomic=True),
    case(
        "float atomic max",
        "no matching",
        f"atomic_fetch_max_explicit(o, 1, {RELAXED});",
        atomic=True,
    ),
    case(
        "threadgroup float atomic",
        "no matching",
        f"threadgroup atomic_float a; atomic_store_explicit(&a, 1, {RELAXED});",
    ),
    case("8-wide vector", "vector", "vec<float, 8> v;"),
    case("OpenCL vector literal", "vector literal", "float2 v = (float2)(1.0f, 2.0f);"),
    case("OpenCL swizzle", "xyzw", "float2 v = 1.0f; o[i] = v.s0;"),
    case("OpenCL vector comparison", "compare vectors", "int4 a = 1; int4 m = a > 0;"),
    case("lambda in 3.1", "Metal 3.2", "auto f = [](float a) { return a; };"),
    case("C++17 in 3.2", r"C\+\+17", "if (int a = 1; a) {}", version=320),
    case("C++20", r"C\+\+20", "Pair p = {.a = 1, .b = 2};", PAIR, version=410),
    case("goto", "goto", "goto end; end: o[i] = 1;"),
    case("derived class", "derived", "", "struct A {}; struct B : A {};"),
    case("variable-length array", "not a constant", "float v[i + 1];"),
    case("missing return", "return a value", "", "int f(int a) { if (a) return 1; }"),
    case("unknown attribute", "unknown attribute", "", "[[no_such_thing]] void f() {}"),
    case("reserved word", "expected", "int vertex = 1;"),
    case("std", "undeclared", "std::max(1, 2);"),
    case("name taken by MLX", "redefinition", "", "template <class T> struct Limits {};"),
    case("name taken by Metal", "ambiguous", "rotate(i, i);", "void rotate(uint, uint) {}"),
    case("undefined function", "undefined reference", "f();", "void f();"),
)
def test_illegal_metal_is_rejected(outcome, source, header, options):
    with pytest.raises(Rejected, match=outcome):
        run(source, header, **options)


@cases(
    case("no barrier", "race|uninitialised", f"{SHARED} s[i] = i; o[i] = s[63 - i];"),
    case(
        "barrier that orders the wrong memory",
        "race on threadgroup",
        f"{SHARED} s[i] = i; threadgroup_barrier(mem_flags::mem_device); o[i] = s[63 - i];",
    ),
    case(
        "simdgroup barrier",
        "race on threadgroup",
        f"{SHARED} s[i] = 0; {SYNC} s[i] = i; {SIMD_SYNC} o[i] = s[63 - i];",
    ),
    case("reuse", "race", f"{SHARED} s[i] = i; {SYNC} o[i] = s[63 - i]; s[i] = 0;"),
    case("two writers", "race on device", "o[i / 2] = 1;"),
    case("two threadgroups", "race on device", "o[i % 32] = 1;", threadgroup=(32, 1, 1)),
    case(
        "plain read of an atomic",
        "race on device",
        f"atomic_store_explicit(o, 1, {RELAXED}); simd_sum(i); if (!i) i = *(device uint*)o;",
        atomic=True,
    ),
    case("uninitialised threadgroup memory", "uninitialised", f"{SHARED} o[i] = s[i];"),
    case("uninitialised struct", "uninitialised", "threadgroup Pair s; Pair p = s;", PAIR),
    case("uninitialised output", "uninitialised", "o[i] += 1;", init_value=None),
    case("unwritten output", "never written", "if (i) o[i] = 1;", init_value=None),
    case("early return", "not reached by all threads", f"if (i > 40) return; {SYNC}"),
    case(
        "two barriers",
        "not reached by all threads",
        "if (i < 32) f(); else f();",
        f"void f() {{ {SYNC} }}",
    ),
    case("divergent simd_sum", "not reached by all lanes", "if (i & 1) simd_sum(i);"),
    case("varying shuffle distance", "same in all lanes", "simd_shuffle_down(i, i & 3);"),
    case("shuffle from lane 32", "outside the simdgroup", "simd_shuffle(i, 32);"),
    case("NaN in simd_max", "NaN", "simd_max(i ? 1.0f : NAN);"),
    case("read past an input", "out-of-bounds read", "o[i] = x[i + 65];"),
    case("read before a slice", "out-of-bounds read", "o[i] = x[int(i) - 1];", skip=1),
    case(
        "wide read over the end",
        "out-of-bounds read",
        "float2 v = ((const constant float2*)x)[3];",
        x=SMALL,
    ),
    case("write past an output", "out-of-bounds write", "o[i + 1] = 1;"),
    case("write to an input", "write to an input", "((device float*)x)[i] = 1;"),
    case("past a threadgroup array", "out-of-bounds", f"{SHARED} (s + 1)[i] = 1;"),
    case("past a thread array", "index out of bounds", "float v[4]; v[i % 5] = 1;"),
    case("misaligned vector", "misaligned", "float4 v = *(const device float4*)x;", skip=2),
    case("misaligned struct", "misaligned", "Pair p = *(const device Pair*)x;", PAIR, skip=1),
    case("misaligned struct store", "misaligned", "*(device Pair*)(o + 1) = Pair{};", PAIR),
    case("under-aligned scratch", "misaligned", f"{SHARED} ((threadgroup float4*)s)[0] = 1;"),
    case("33 KB", "32 KB", "threadgroup float a[4096]; threadgroup float b[4352];"),
    case("257 threads", "256 threads", "", grid=(257, 1, 1), threadgroup=(257, 1, 1)),
    case("signed overflow", "signed overflow", "o[i] = int(i) * 100000000;"),
    case("division by zero", "division by zero", "o[i] = 1 / i;"),
    case("negative remainder", "negative", "o[i] = (int(i) - 9) % 4;"),
    case("32-bit shift by 32", "shift", "o[i] = 1u << min(i, 32u);"),
    case("64-bit shift by 64", "shift", "o[i] = 1ul >> (i + 1);"),
    case("infinity as an integer", "does not fit", "o[i] = uint(1 / x[i]);"),
)
def test_a_planted_bug_faults(outcome, source, header, options):
    with pytest.raises(Fault, match=outcome):
        run(source, header, **options)


def test_a_tiny_input_at_an_odd_offset_faults():
    with pytest.raises(Fault, match="constant space is misaligned"):
        run("o[i] = x[0];", x=mx.zeros(16, mx.float16)[1:5])


CASTS = """
template <class To, class T> const device To* cast(const device T* p) {
  return (const device To*)p;
}
template <class To, class T> const constant To* cast(const constant T* p) {
  return (const constant To*)p;
}
"""
OPERATOR = """
template <class T> struct Op {
  struct State { uchar tag; T value; };
  static constexpr State of(T value) { return {0, value}; }
};
template <class O> typename O::State swap(threadgroup typename O::State* s, uint i, uint value) {
  s[i].tag = 1;
  s[i].value = O::of(value).value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return s[63 - i];
}
"""
COUNTER = f"""
threadgroup atomic_uint a[1];
if (i == 0) atomic_store_explicit(a, 0, {RELAXED});
{SYNC} atomic_fetch_OP_explicit(a, i, {RELAXED}); {SYNC}
o[i] = atomic_load_explicit(a, {RELAXED});
"""


@cases(
    case("8 elements are device", 1, "o[i] = f(x);", READS_DEVICE, x=np.ones(8, np.float32)),
    case("0-d input", 3, "o[i] = x;", x=3.0),
    case("struct from device", 1, "Pair p = *cast<Pair>(x); o[i] = p.b;", PAIR + CASTS),
    case("struct from constant", 2, "Pair p = *cast<Pair>(x); o[i] = p.b;", PAIR + CASTS, x=SMALL),
    case("struct to device", IDS % 2, "if (i < 32) ((device Pair*)o)[i] = Pair{0, 1};", PAIR),
    case(
        "padded structs in threadgroup memory",
        63 - IDS,
        "threadgroup Op<uint>::State s[64]; o[i] = swap<Op<uint>>(s, i, i).value;",
        OPERATOR,
    ),
    case(
        "declaration in a macro",
        63 - IDS,
        f"S s[64]; s[i] = i; {SYNC} o[i] = s[63 - i];",
        "#if __METAL_VERSION__ >= 310\n#define S threadgroup float\n#endif",
    ),
    case("aligned scratch", 0, f"alignas(16) {SHARED} o[i] = uintptr_t(s) % 16;"),
    case("32 KB", 1, "threadgroup float s[8192]; o[i] = s[i] = 1;"),
    case("logarithms of zero", 1, "o[i] = isnan(log(0.0f)) && isinf(precise::log(0.0f));"),
    case("constant table", IDS % 2, "o[i] = table[i % 2];", "constant float table[2] = {0, 1};"),
    case("vector load", 7, "o[i] = ((const device float4*)x)[1].w;"),
    case("packed load", 4, "o[i] = float4(*(const device packed_float4*)x).w;", skip=1),
    case("vector constructors", IDS, "o[i] = float2(vec<uint, 2>(1.5f, i)).y * uint4(1).z;"),
    case("lambda in 3.2", IDS, "auto f = [&]() { return i; }; o[i] = f();", version=320),
    case("C++17 in 4.0", 1, "if (int a = 1; a) o[i] = a;", version=400),
    case("if constexpr", 4, "if constexpr (N == 4) o[i] = N;", template=[("N", 4)]),
    case("unrolled loop", 3, '_Pragma("clang loop unroll(full)") for (int n = 3; n--;) o[i]++;'),
    case("OpenCL's reserved word", 1, "float local = 1; o[i] = local;", "#include <metal_stdlib>"),
    case("simdgroup barrier", IDS ^ 1, f"{SHARED} s[i] = i; {SIMD_SYNC} o[i] = s[i ^ 1];"),
    case("simd_max", IDS | 31, "o[i] = simd_max(i);"),
    case("simd_min", IDS & 32, "o[i] = simd_min(i);"),
    case("bfloat simd_max", IDS | 31, "o[i] = simd_max(bfloat(x[i]));"),
    case(
        "partial simd_sum",
        np.repeat([32, 8, 0], [32, 8, 24]),
        "o[i] = simd_sum(1u);",
        grid=(40, 1, 1),
    ),
    case("prefix sum", IDS % 32, "o[i] = simd_prefix_exclusive_sum(1u);"),
    case("simd_shuffle", IDS ^ 31, "o[i] = simd_shuffle(i, 31 - i % 32);"),
    case("simd_shuffle_xor", IDS ^ 5, "o[i] = simd_shuffle_xor(i, 5);"),
    case("simd_shuffle_up", IDS - (IDS % 32 > 0), "o[i] = simd_shuffle_up(i, 1);"),
    case("MLX's 64-bit shuffle", IDS + (IDS % 32 < 31), "o[i] = simd_shuffle_down(ulong(i), 1);"),
    case("ballot", 6, "o[i] = uint(simd_vote::vote_t(simd_ballot(i % 32 == 1 || i % 32 == 2)));"),
    case("bit counts", 23228, "o[i] = popcount(5u) * 10000 + ctz(0u) * 100 + clz(8u);"),
    case("exp and log", IDS + 1, "o[i] = rint(exp(log(x[i])));", skip=1),
    case("subnormals flush", 1, "o[i] = as_type<float>(i) == 0;"),
    case("atomic add", IDS.sum(), COUNTER.replace("OP", "add")),
    case("atomic max", 63, COUNTER.replace("OP", "max")),
    case("atomic min", 0, COUNTER.replace("OP", "min")),
    case("atomic or", 63, COUNTER.replace("OP", "or")),
    case(
        "atomics across threadgroups",
        5,
        f"atomic_fetch_add_explicit(o + i % 64, 1, {RELAXED});",
        atomic=True,
        grid=(192, 1, 1),
        init_value=2,
    ),
)
def test_legal_metal_gives_the_right_answer(outcome, source, header, options):
    np.testing.assert_array_equal(run(source, header, **options), outcome)


@pytest.mark.parametrize("version", [310, 320, 400, 410])
def test_a_kernel_of_mlx_itself_passes(version):
    text = mlx_header("logsumexp.h").read_text(encoding="utf-8")
    body = re.search(r"void logsumexp\(.*?\) \{(.*?)\n\}", text, re.DOTALL)[1]
    arguments = """
      auto in = x;
      auto out = o;
      int axis_size = x_shape[1];
      uint gid = threadgroup_position_in_grid.x, _lid = thread_position_in_threadgroup.x;
      uint simd_lane_id = thread_index_in_simdgroup, simd_group_id = simdgroup_index_in_threadgroup;
    """
    x = mx.random.normal((3, 501), key=mx.random.key(0))
    result = run(
        arguments + body,
        x=x,
        version=version,
        template=[("T", mx.float32), ("AccT", mx.float32), ("N_READS", 4)],
        grid=(3 * 128, 1, 1),
        threadgroup=(128, 1, 1),
        output_shapes=[(3,)],
    )
    np.testing.assert_allclose(result, mx.logsumexp(x, axis=1), rtol=1e-5)


def test_thread_ids_follow_a_two_dimensional_grid_that_is_trimmed_at_its_edge():
    source = """
      device uint* ids = o + (thread_position_in_grid.y * 4 + i) * 7;
      ids[0] = thread_position_in_threadgroup.y;
      ids[1] = threadgroup_position_in_grid.x;
      ids[2] = threads_per_threadgroup.x;
      ids[3] = threadgroups_per_grid.y;
      ids[4] = thread_index_in_threadgroup;
      ids[5] = thread_index_in_simdgroup;
      ids[6] = simdgroup_index_in_threadgroup;
    """
    outputs = {"output_shapes": [(40, 4, 7)], "output_dtypes": [mx.uint32]}
    ids = run(source, grid=(4, 40, 1), threadgroup=(3, 20, 1), **outputs)
    y, x = np.mgrid[:40, :4]
    width = np.where(x < 3, 3, 1)
    index = y % 20 * width + x % 3
    expected = np.broadcast_arrays(y % 20, x // 3, width, 2, index, index % 32, index // 32)
    np.testing.assert_array_equal(ids, np.stack(expected, axis=-1))


def gather(x, **options):
    """A copy of `x`, read through its shape and strides."""
    source = "o[i] = x[elem_to_loc(long(i), x_shape, x_strides, x_ndim)];"
    outputs = {"output_shapes": [x.shape], "output_dtypes": [x.dtype], "init_value": None}
    return run(source, x=x, grid=(x.size, 1, 1), **outputs, **options)


VIEWS = {
    "offset": lambda a: a[3:],
    "sliced": lambda a: a[1:7, 2:9],
    "stepped": lambda a: a[::2, ::5],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "broadcast": lambda a: mx.broadcast_to(a[:, 3:4], (2, 10, 6)),
    "overlapping": lambda a: mx.as_strided(a, (9, 9), (2, 3)),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", [mx.bool_, mx.float16, mx.bfloat16, mx.int64], ids=str)
def test_a_view_is_read_through_its_strides(view, dtype):
    x = VIEWS[view]((mx.arange(120) % 7).astype(dtype).reshape(10, 12))
    assert mx.array_equal(gather(x), x)


def test_a_view_is_bound_at_its_own_address():
    x = mx.arange(120).reshape(10, 12)[::-1, 1:]
    address = run("o[i] = ulong(x);", x=x, output_dtypes=[mx.uint64])[0].item()
    assert address == np.array(x, copy=False).ctypes.data


def test_a_view_is_copied_if_the_kernel_wants_contiguous_rows():
    x = mx.arange(64.0).reshape(8, 8).T
    assert mx.array_equal(run("o[i] = x[i];", x=x, copy=True), x.flatten())


def test_offsets_pass_two_to_the_31():
    x = mx.full((2**11 + 1, 2**20), 7, mx.uint8)[:: 2**10, :4]
    assert gather(x).tolist() == [[7] * 4] * 3


@pytest.mark.parametrize("offset", [1, 8, 12])
def test_a_read_in_a_gap_of_a_view_faults(offset):
    x = mx.arange(120.0).reshape(10, 12)[::2, :8:2]
    with pytest.raises(Fault, match="out-of-bounds read"):
        run("o[i] = x[N];", x=x, template=[("N", offset)])


def test_an_output_is_still_aligned_as_the_next_input():
    first = run("o[i] = i;", output_shapes=[(2, 32)], output_dtypes=[mx.uint8])
    assert not run("o[i] = ulong(x) % 16;", x=first).any()


def test_a_rejection_quotes_the_line():
    with pytest.raises(Rejected, match=r"\n    float f\(float\* p\);"):
        run("o[i] = 1;", "// A comment.\n#define UNUSED\nfloat f(float* p);\nvoid g();")


def test_a_fault_quotes_the_line_and_its_caller():
    with pytest.raises(Fault, match=r"(?s)return \*p;.*o\[i\] = f\(x \+ 128\);"):
        run(f"{SHARED}\no[i] = f(x + 128);\no[i] = 1;", READS_DEVICE)


def test_a_kernel_runs_inside_a_transformed_custom_function():
    @mx.custom_function
    def square(x):
        return run("o[i] = x[i] * x[i];", x=x)

    def slope(x):
        return run("o[i] = 2 * x[i];", x=x)

    square.vjp(lambda x, cotangent, _: cotangent * slope(x))
    square.jvp(lambda x, tangent: tangent * slope(x))

    x = mx.arange(64.0)
    assert mx.array_equal(mx.grad(lambda x: square(x + 1).sum())(x), 2 * (x + 1))
    (value,), (tangent,) = mx.jvp(square, [x], [mx.ones(64)])
    assert mx.array_equal(value, x * x)
    assert mx.array_equal(tangent, 2 * x)
