// What the kernels need from CUDA. metal.h defines the same names. It uses none of CUDA's headers,
// which take longer to compile than most of our kernels do.

#define ARGRED_FN __device__ __forceinline__
#define ARGRED_UNROLL _Pragma("unroll")
#define ARGRED_NO_UNROLL _Pragma("unroll 1")

#define ARGRED_DEVICE
#define ARGRED_CONSTANT
#define ARGRED_THREAD
#define ARGRED_THREADGROUP
#define ARGRED_SHARED __shared__

// MLX writes the kernel's signature. Without a bound, the compiler may take more registers than a
// large threadgroup can have.
#ifdef ARGRED_THREADS
#undef __global__
#define __global__ __attribute__((global)) __launch_bounds__(ARGRED_THREADS)
#endif

// Kernel bodies use Metal's names, because MLX finds them by searching the body's text.
#define thread_position_in_threadgroup threadIdx
#define threadgroup_position_in_grid blockIdx
#define threads_per_threadgroup blockDim
#define threadgroups_per_grid gridDim
#define thread_position_in_grid                                                           \
  make_uint3(blockIdx.x* blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, \
             blockIdx.z * blockDim.z + threadIdx.z)
#define thread_index_in_threadgroup \
  ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x)
#define thread_index_in_simdgroup (thread_index_in_threadgroup % 32)
#define simdgroup_index_in_threadgroup (thread_index_in_threadgroup / 32)

template <typename To, typename From>
ARGRED_FN const To* argred_cast(const From* pointer) {
  return (const To*)pointer;
}

#define argred_index(offset) (offset)
#define argred_elements argred_cast

// The cache may evict first what is read ONCE. An H100 then reads large inputs 2 to 4% faster.
template <bool ONCE, typename Value>
ARGRED_FN Value argred_read(const Value* pointer) {
  return ONCE ? __ldcs(pointer) : *pointer;
}

ARGRED_FN void argred_barrier() { __syncthreads(); }

ARGRED_FN void argred_barrier_for(const void*) { __syncthreads(); }

typedef uint32_t ArgredCounter;

ARGRED_FN uint32_t argred_counter_add(ArgredCounter* counter, uint32_t amount) {
  return atomicAdd(counter, amount);
}

ARGRED_FN uint32_t argred_counter_read(ArgredCounter* counter) { return *counter; }

ARGRED_FN void argred_counter_write(ArgredCounter* counter, uint32_t count) { *counter = count; }

ARGRED_FN float argred_float_from_bits(uint32_t bits) { return __uint_as_float(bits); }

ARGRED_FN uint32_t argred_bits_of_float(float number) { return __float_as_uint(number); }

ARGRED_FN float argred_half_from_bits(uint16_t bits) {
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(bits));
  return number;
}

ARGRED_FN uint16_t argred_bits_of_half(float number) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(number));
  return bits;
}

ARGRED_FN float argred_greater(float a, float b) { return fmaxf(a, b); }

ARGRED_FN float argred_lesser(float a, float b) { return fminf(a, b); }

// One instruction each. The library's functions add three more for the sake of subnormals.
ARGRED_FN float argred_fast_exp2(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

ARGRED_FN float argred_fast_log2(float number) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(number));
  return number;
}

ARGRED_FN float argred_exp(float exponent) { return expf(exponent); }

ARGRED_FN float argred_log(float number) { return log(number); }

ARGRED_FN float argred_log2(float number) { return log2(number); }

ARGRED_FN uint32_t argred_bit_length(uint32_t value) { return 32 - __clz(value); }

ARGRED_FN uint32_t argred_trailing_zeros(uint32_t value) { return __ffs(value) - 1; }

ARGRED_FN uint32_t argred_shuffle_xor(uint32_t value, uint32_t mask) {
  return __shfl_xor_sync(~0u, value, mask);
}

ARGRED_FN uint32_t argred_simd_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0u, value);
#else
  for (uint32_t mask = 16; mask > 0; mask /= 2) value = max(value, argred_shuffle_xor(value, mask));
  return value;
#endif
}

ARGRED_FN uint32_t argred_simd_min(uint32_t value) { return ~argred_simd_max(~value); }

ARGRED_FN uint32_t argred_simd_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0u, value);
#else
  for (uint32_t mask = 16; mask > 0; mask /= 2) value += argred_shuffle_xor(value, mask);
  return value;
#endif
}

ARGRED_FN float argred_simd_sum(float value) {
  ARGRED_UNROLL
  for (uint32_t mask = 1; mask < 32; mask *= 2) value += __shfl_xor_sync(~0u, value, mask);
  return value;
}

ARGRED_FN uint32_t argred_simd_running_sum(uint32_t value) {
  ARGRED_UNROLL
  for (uint32_t distance = 1; distance < 32; distance *= 2) {
    const uint32_t below = __shfl_up_sync(~0u, value, distance);
    if (thread_index_in_simdgroup >= distance) value += below;
  }
  return value;
}

// Two half floats against two others in one instruction, exact on subnormals. It cuts the work for
// a pack to a third.
#define ARGRED_HAS_BEST_PAIR (__CUDA_ARCH__ >= 800)

#define ARGRED_PAIR_STEP(op)                            \
  {                                                     \
    if (is_bfloat)                                      \
      asm(op ".bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b)); \
    else                                                \
      asm(op ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));  \
  }

ARGRED_FN uint32_t argred_best_pair(uint32_t a, uint32_t b, bool is_bfloat, bool largest,
                                    bool skip_nan) {
#if ARGRED_HAS_BEST_PAIR
  if (largest && skip_nan) ARGRED_PAIR_STEP("max");
  if (largest && !skip_nan) ARGRED_PAIR_STEP("max.NaN");
  if (!largest && skip_nan) ARGRED_PAIR_STEP("min");
  if (!largest && !skip_nan) ARGRED_PAIR_STEP("min.NaN");
#endif
  return a;
}
