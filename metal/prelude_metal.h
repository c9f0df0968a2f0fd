// What the kernels need from Metal. prelude_cuda.h defines the same names.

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

ARGRED_FN float argred_fast_exp2(float exponent) { return fast::exp2(exponent); }

// Metal's fast logarithms are undefined at zero.
ARGRED_FN float argred_fast_log2(float number) { return fast::log2(max(number, 1e-37f)); }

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
