// What the kernels need from Metal. cuda.h defines the same names.

// Forces inlining, without which ranks are not constants and structs of arrays leave the registers.
#define ARGRED_FN METAL_FUNC
#define ARGRED_UNROLL _Pragma("clang loop unroll(full)")
#define ARGRED_NO_UNROLL

#define ARGRED_DEVICE device
#define ARGRED_CONSTANT constant
#define ARGRED_THREAD thread
#define ARGRED_THREADGROUP threadgroup  // qualifies a pointer
#define ARGRED_SHARED threadgroup       // declares a variable

// MLX binds inputs of under 8 elements in constant space, so both spaces need a cast.
template <typename To, typename From>
ARGRED_FN const device To* argred_cast(const device From* pointer) {
  return (const device To*)pointer;
}

template <typename To, typename From>
ARGRED_FN const constant To* argred_cast(const constant From* pointer) {
  return (const constant To*)pointer;
}

// An input's elements, to add offsets to and to index. `argred_index` is for an index into an
// output.
#if ARGRED_WIDTH == 8
// Apple's compiler has dropped a one-byte access whose address came from a chain of offsets
// (JuliaGPU/GPUCompiler.jl issue 862). So offsets are summed, and the base is indexed once. The
// comparison changes no offset, but keeps the optimiser from splitting the sum into a chain again.
ARGRED_FN int64_t argred_index(int64_t offset) { return max(offset, -(int64_t(1) << 62)); }

template <typename Pointer>
struct ArgredBytes {
  Pointer base;
  int64_t offset;

  ARGRED_FN uint8_t operator[](int64_t more) const thread {
    return base[argred_index(offset + more)];
  }
};

template <typename Pointer>
ARGRED_FN ArgredBytes<Pointer> operator+(ArgredBytes<Pointer> bytes, int64_t more) {
  return {bytes.base, bytes.offset + more};
}

template <typename To>
ARGRED_FN const device To* argred_cast(ArgredBytes<const device uint8_t*> bytes) {
  return argred_cast<To>(bytes.base + bytes.offset);
}

template <typename To>
ARGRED_FN const constant To* argred_cast(ArgredBytes<const constant uint8_t*> bytes) {
  return argred_cast<To>(bytes.base + bytes.offset);
}

template <typename Bits, typename From>
ARGRED_FN ArgredBytes<const device Bits*> argred_elements(const device From* input) {
  return {argred_cast<Bits>(input), 0};
}

template <typename Bits, typename From>
ARGRED_FN ArgredBytes<const constant Bits*> argred_elements(const constant From* input) {
  return {argred_cast<Bits>(input), 0};
}
#else
#define argred_index(offset) (offset)
#define argred_elements argred_cast
#endif

template <bool ONCE, typename Value>
ARGRED_FN Value argred_read(const device Value* pointer) {
  return *pointer;
}

template <bool ONCE, typename Value>
ARGRED_FN Value argred_read(const constant Value* pointer) {
  return *pointer;
}

ARGRED_FN void argred_barrier() { threadgroup_barrier(mem_flags::mem_threadgroup); }

// A barrier that also orders the threadgroup's accesses to the memory that a pointer is in.
template <typename Value>
ARGRED_FN void argred_barrier_for(threadgroup Value*) {
  argred_barrier();
}

template <typename Value>
ARGRED_FN void argred_barrier_for(device Value*) {
  threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
}

typedef atomic_uint ArgredCounter;

// Returns the count from before.
ARGRED_FN uint32_t argred_counter_add(threadgroup ArgredCounter* counter, uint32_t amount) {
  return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

ARGRED_FN uint32_t argred_counter_read(threadgroup ArgredCounter* counter) {
  return atomic_load_explicit(counter, memory_order_relaxed);
}

ARGRED_FN void argred_counter_write(threadgroup ArgredCounter* counter, uint32_t count) {
  atomic_store_explicit(counter, count, memory_order_relaxed);
}

ARGRED_FN float argred_float_from_bits(uint32_t bits) { return as_type<float>(bits); }

ARGRED_FN uint32_t argred_bits_of_float(float number) { return as_type<uint32_t>(number); }

ARGRED_FN float argred_half_from_bits(uint16_t bits) { return float(as_type<half>(bits)); }

ARGRED_FN uint16_t argred_bits_of_half(float number) { return as_type<uint16_t>(half(number)); }

ARGRED_FN float argred_fast_exp2(float exponent) { return fast::exp2(exponent); }

ARGRED_FN float argred_exp(float exponent) { return precise::exp(exponent); }

// If one is NaN, these give the other. Metal's plain `fmax` and `max` may be the fast ones even in
// safe math mode, and the compiler then assumes that no argument is infinite.
ARGRED_FN float argred_greater(float a, float b) { return precise::fmax(a, b); }

ARGRED_FN float argred_lesser(float a, float b) { return precise::fmin(a, b); }

// Metal's fast logarithms are undefined at zero.
ARGRED_FN float argred_fast_log2(float number) {
  return fast::log2(argred_greater(number, 1e-37f));
}

// These also take zero, infinity and NaN. A plain `log` may be the fast one even in safe math mode.
ARGRED_FN float argred_log(float number) { return precise::log(number); }

ARGRED_FN float argred_log2(float number) { return precise::log2(number); }

ARGRED_FN uint32_t argred_bit_length(uint32_t value) { return 32 - clz(value); }

ARGRED_FN uint32_t argred_trailing_zeros(uint32_t value) { return ctz(value); }

ARGRED_FN uint32_t argred_shuffle_xor(uint32_t value, uint32_t mask) {
  return simd_shuffle_xor(value, ushort(mask));
}

ARGRED_FN uint32_t argred_simd_max(uint32_t value) { return simd_max(value); }

ARGRED_FN uint32_t argred_simd_min(uint32_t value) { return simd_min(value); }

ARGRED_FN uint32_t argred_simd_sum(uint32_t value) { return simd_sum(value); }

ARGRED_FN float argred_simd_sum(float value) { return simd_sum(value); }

// The sum over this lane and those below it.
ARGRED_FN uint32_t argred_simd_running_sum(uint32_t value) {
  return simd_prefix_inclusive_sum(value);
}

// Apple GPUs flush subnormals in float compares, so half floats go through their keys too.
#define ARGRED_HAS_BEST_PAIR 0
ARGRED_FN uint32_t argred_best_pair(uint32_t a, uint32_t, bool, bool, bool) { return a; }
