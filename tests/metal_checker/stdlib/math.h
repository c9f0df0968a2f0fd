// Metal's limits, and its integer and floating-point functions.

#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define M_LN2_F 0.693147180559945309417f
#define M_LOG2E_F 1.44269504088896340736f

// MLX passes these to Apple's builtins.
#define __METAL_FAST_MATH__ 1
#define __METAL_MAYBE_FAST_MATH__ 0
#define __METAL_PRECISE_MATH__ 0

namespace metal {

template <typename T>
struct numeric_limits {
  static constexpr T max() { return T(~0ul >> (64 - 8 * sizeof(T) + is_signed_v<T>)); }
  static constexpr T min() { return is_signed_v<T> ? T(~max()) : T(0); }
  static constexpr T lowest() { return min(); }
};

#define __FLOAT_LIMITS(T, smallest, largest)              \
  template <>                                             \
  struct numeric_limits<T> {                              \
    static constexpr T max() { return T(largest); }       \
    static constexpr T min() { return T(smallest); }      \
    static constexpr T lowest() { return T(-largest); }   \
    static constexpr T infinity() { return T(INFINITY); } \
    static constexpr T quiet_NaN() { return T(NAN); }     \
  }

__FLOAT_LIMITS(half, 0x1p-14f, 65504.0f);
__FLOAT_LIMITS(bfloat, FLT_MIN, 0x1.fep127f);
__FLOAT_LIMITS(float, FLT_MIN, FLT_MAX);

// Overloads and not templates, as in Metal, where min(int, uint) is therefore ambiguous.
#define __INTEGER_FUNCTIONS(T, Unsigned)                                        \
  inline T max(T a, T b) { return a < b ? b : a; }                              \
  inline T min(T a, T b) { return b < a ? b : a; }                              \
  inline T clamp(T x, T low, T high) { return min(max(x, low), high); }         \
  inline T abs(T x) { return x < 0 ? T(-x) : x; }                               \
  inline T select(T a, T b, bool take_b) { return take_b ? b : a; }             \
  inline T popcount(T x) { return __builtin_popcountg(Unsigned(x)); }           \
  inline T clz(T x) { return __builtin_clzg(Unsigned(x), int(8 * sizeof(T))); } \
  inline T ctz(T x) { return __builtin_ctzg(Unsigned(x), int(8 * sizeof(T))); }

__INTEGER_FUNCTIONS(char, uchar)
__INTEGER_FUNCTIONS(int8_t, uchar)
__INTEGER_FUNCTIONS(uchar, uchar)
__INTEGER_FUNCTIONS(short, ushort)
__INTEGER_FUNCTIONS(ushort, ushort)
__INTEGER_FUNCTIONS(int, uint)
__INTEGER_FUNCTIONS(uint, uint)
__INTEGER_FUNCTIONS(long, ulong)
__INTEGER_FUNCTIONS(ulong, ulong)

#define __FLOAT_FUNCTIONS(T)                                     \
  inline T fabs(T x) { return T(__builtin_fabsf(x)); }           \
  inline T abs(T x) { return fabs(x); }                          \
  inline T floor(T x) { return T(__builtin_floorf(x)); }         \
  inline T ceil(T x) { return T(__builtin_ceilf(x)); }           \
  inline T rint(T x) { return T(__builtin_rintf(x)); }           \
  inline T sqrt(T x) { return T(__builtin_sqrtf(x)); }           \
  inline T exp(T x) { return T(__builtin_expf(x)); }             \
  inline T exp2(T x) { return T(__builtin_exp2f(x)); }           \
  inline T atan2(T y, T x) { return T(__builtin_atan2f(y, x)); } \
  inline T fma(T a, T b, T c) { return T(__builtin_fmaf(a, b, c)); }

// Only the precise logarithms are defined at zero, and the plain names may mean the fast ones.
#define __LOGARITHMS(T, is_defined)                                     \
  inline T log(T x) { return T(is_defined ? __builtin_logf(x) : NAN); } \
  inline T log2(T x) { return T(is_defined ? __builtin_log2f(x) : NAN); }

#define __FLOAT_TESTS(T)                                            \
  inline T select(T a, T b, bool take_b) { return take_b ? b : a; } \
  inline bool isnan(T x) { return __builtin_isnan(float(x)); }      \
  inline bool isinf(T x) { return __builtin_isinf(float(x)); }      \
  inline bool isfinite(T x) { return __builtin_isfinite(float(x)); }

// The plain names may mean the fast functions, whose compiler assumes that no argument is infinite.
#define __PLAIN_EXTREMES(T, name) \
  __attribute__((deprecated("it may assume finite arguments, so use precise::"))) T name(T, T);
#define __ALL_PLAIN_EXTREMES(T) \
  __PLAIN_EXTREMES(T, fmax)     \
  __PLAIN_EXTREMES(T, fmin) __PLAIN_EXTREMES(T, max) __PLAIN_EXTREMES(T, min)

__ALL_PLAIN_EXTREMES(half)
__ALL_PLAIN_EXTREMES(float)
__FLOAT_FUNCTIONS(half)
__FLOAT_FUNCTIONS(float)
__LOGARITHMS(half, true)
__LOGARITHMS(float, x > 0)
__FLOAT_TESTS(half)
__FLOAT_TESTS(bfloat)
__FLOAT_TESTS(float)

namespace fast {
__FLOAT_FUNCTIONS(float)
__LOGARITHMS(float, x > 0)
}  // namespace fast
namespace precise {
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }
inline float fmin(float a, float b) { return __builtin_fminf(a, b); }
__FLOAT_FUNCTIONS(float)
__LOGARITHMS(float, true)
}  // namespace precise

// Names that Metal's library has and this one does not model. Declaring them makes a kernel's own
// function or type of the same name ambiguous, as it can be on a Mac.
// clang-format off
enum __NotModelled {
  absdiff, addsat, all, any, array, copysign, cross, distance, dot, extract_bits, hadd, ilogb,
  insert_bits, isnormal, isordered, isunordered, length, mad24, madhi, madsat, matrix, mix, modf,
  mul24, mulhi, normalize, reflect, refract, reverse_bits, rhadd, rotate, sampler, saturate, sign,
  signbit, sincos, smoothstep, step, subsat, transpose
};
// clang-format on

}  // namespace metal
