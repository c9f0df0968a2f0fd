// Metal's barriers and simdgroup functions. Those named __metal_* are the builtins under them,
// which MLX calls for bfloat.

#pragma once

template <typename T>
T __shuffle(T value, uint source_lane, uint uniform_argument) {
  checker_simd_shuffle(&value, sizeof(T), source_lane, uniform_argument);
  return value;
}

// Combines the values of the first `lanes` lanes.
template <typename T>
T __fold(CheckerFold fold, T value, uint lanes = 32) {
  if constexpr (metal::is_floating_point_v<T>) {
    return T(checker_simd_fold_float(fold, value, lanes));
  } else {
    return T(checker_simd_fold_integer(fold, value, lanes));
  }
}

// Each entry defines the builtin, and the library function for the types that Metal gives it.
#define __SHUFFLE(name, source_lane, must_be_uniform)                     \
  template <typename T>                                                   \
  T __metal_##name(T value, ushort argument) {                            \
    const uint lane = checker_lane();                                     \
    return __shuffle(value, source_lane, must_be_uniform ? argument : 0); \
  }                                                                       \
  namespace metal {                                                       \
  template <typename T, enable_if_t<__crosses_lanes<T>, int> = 0>         \
  T name(T value, ushort argument) {                                      \
    return __metal_##name(value, argument);                               \
  }                                                                       \
  }

#define __FOLD(name, fold, lanes, is_allowed)                                   \
  template <typename T>                                                         \
  T __metal_##name(T value) {                                                   \
    return __fold(CheckerFold::fold, value, lanes);                             \
  }                                                                             \
  namespace metal {                                                             \
  template <typename T, enable_if_t<__crosses_lanes<T> && is_allowed, int> = 0> \
  T name(T value) {                                                             \
    return __metal_##name(value);                                               \
  }                                                                             \
  }

// Not bool, bfloat or the 64-bit integers.
template <typename T>
constexpr constant bool __crosses_lanes =
    metal::__is_one_of<T, char, int8_t, uchar, short, ushort, int, uint, half, float>;
template <typename T, int N>
constexpr constant bool __crosses_lanes<T __attribute__((ext_vector_type(N)))> = __crosses_lanes<T>;

__SHUFFLE(simd_shuffle, argument, false)
__SHUFFLE(simd_broadcast, argument, true)
__SHUFFLE(simd_shuffle_xor, (lane ^ argument), true)
__SHUFFLE(simd_shuffle_up, (lane >= argument ? lane - argument : lane), true)
__SHUFFLE(simd_shuffle_down, (lane + argument < 32 ? lane + argument : lane), true)

__FOLD(simd_max, kMax, 32, true)
__FOLD(simd_min, kMin, 32, true)
__FOLD(simd_sum, kSum, 32, true)
__FOLD(simd_prefix_exclusive_sum, kSum, checker_lane(), true)
__FOLD(simd_prefix_inclusive_sum, kSum, checker_lane() + 1, true)
__FOLD(simd_and, kAnd, 32, is_integral_v<T>)
__FOLD(simd_or, kOr, 32, is_integral_v<T>)

namespace metal {

// Declared for MLX's overloads only.
template <typename T, enable_if_t<__crosses_lanes<T>, int> = 0>
T simd_shuffle_and_fill_up(T value, T fill, ushort delta);

class simd_vote {
 public:
  using vote_t = ulong;
  explicit constexpr simd_vote(vote_t bits = 0) : bits_(bits) {}
  explicit constexpr operator vote_t() const { return bits_; }

 private:
  vote_t bits_;
};

// Metal leaves the bits above the simdgroup's width undefined, so here they are not zero.
inline simd_vote simd_ballot(bool vote) {
  return simd_vote(0xa5a5a5a500000000ul | simd_or(uint(vote) << checker_lane()));
}
inline bool simd_any(bool vote) { return simd_or(uint(vote)); }
inline bool simd_all(bool vote) { return simd_and(uint(vote)); }

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2 };
constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(uint(a) | uint(b)); }

inline void threadgroup_barrier(mem_flags flags) { checker_threadgroup_barrier(uint(flags)); }
inline void simdgroup_barrier(mem_flags flags) { checker_simdgroup_barrier(uint(flags)); }

}  // namespace metal
