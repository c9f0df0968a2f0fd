// Vectors as wide as the compiler's flags allow. Only this file knows an instruction set.
//
// Every header that table.cpp includes has internal linkage, since it is compiled once a set.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "../runtime/order.h"
#include "../runtime/panel.h"

namespace argred {
namespace {

#if defined(__AVX512BW__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

// x86 shuffles are cheapest within a segment of this many bytes.
constexpr int kSegmentBytes = 16;

template <typename Word, int Bytes>
struct VectorOf {
  typedef Word Type __attribute__((vector_size(Bytes)));
};

template <typename Word, int Bytes = kVectorBytes>
using Vector = typename VectorOf<Word, Bytes>::Type;

template <typename Word>
constexpr int kLanes = kVectorBytes / sizeof(Word);

template <typename Word>
constexpr int kSegmentLanes = kSegmentBytes / sizeof(Word);

template <typename V>
ARGRED_FN V greater_of(V a, V b) {
  return a > b ? a : b;
}

// a * b + c, in one step on x86 vectors. Widths then round differently, so the sampler avoids it.
template <typename T>
ARGRED_FN T multiply_add(T a, T b, T c) {
#if defined(__AVX512BW__)
  if constexpr (std::is_same_v<T, Vector<float>>) return _mm512_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<T, Vector<double>>) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, Vector<float>>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<T, Vector<double>>) return _mm256_fmadd_pd(a, b, c);
#endif
  return a * b + c;
}

// greater_of, for a loop that compares nothing else. SSE2 cannot compare 64-bit lanes, and such a
// loop is spared the compiler's detour through scalar registers.
template <typename V>
ARGRED_FN V running_max(V a, V b) {
#if defined(__SSE2__) && !defined(__SSE4_2__)
  if constexpr (sizeof(a[0]) == 8) {
    const V difference = a - b;
    const V borrow = difference ^ ((a ^ b) & (difference ^ b));
    return a - (difference & -(borrow >> 63));
  }
#endif
  return greater_of(a, b);
}

template <typename V>
ARGRED_FN V lesser_of(V a, V b) {
  return a < b ? a : b;
}

// Adds one to the lanes in which a comparison holds.
template <typename V, typename Comparison>
ARGRED_FN V count_where(V counts, Comparison holds) {
#if defined(__AVX512BW__)
  return holds ? counts + 1 : counts;
#else
  return counts - V(holds);
#endif
}

template <typename Word>
ARGRED_FN Vector<Word> lane_numbers() {
  return []<int... Lane>(std::integer_sequence<int, Lane...>) {
    return Vector<Word>{Lane...};
  }(std::make_integer_sequence<int, kLanes<Word>>());
}

// Lane i of the result is lane `Pick::from(i)` of `a` followed by `b`.
template <typename Pick, typename V, int... Lane>
ARGRED_FN V shuffle(V a, V b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pick::from(Lane)...);
#else
  return __builtin_shuffle(a, b, V{Pick::from(Lane)...});
#endif
}

template <typename Word, int Half>
struct Zip {
  static constexpr int from(int lane) {
    const int within = lane % kSegmentLanes<Word>;
    return lane - within + (Half * kSegmentLanes<Word> + within) / 2 + within % 2 * kLanes<Word>;
  }
};

// Interleaves the lower (0) or upper (1) halves of each segment of `a` and `b`.
template <typename Word, int Half>
ARGRED_FN Vector<Word> zip(Vector<Word> a, Vector<Word> b) {
  return shuffle<Zip<Word, Half>>(a, b, std::make_integer_sequence<int, kLanes<Word>>());
}

// A vector whose segments come from `first`, `first + distance` and so on.
template <typename Word>
ARGRED_FN Vector<Word> load_segments(const Word* first, [[maybe_unused]] int64_t distance) {
#if defined(__AVX512BW__)
  __m512i all = _mm512_castsi128_si512(load<__m128i>(first));
  all = _mm512_inserti32x4(all, load<__m128i>(first + distance), 1);
  all = _mm512_inserti32x4(all, load<__m128i>(first + 2 * distance), 2);
  return Vector<Word>(_mm512_inserti32x4(all, load<__m128i>(first + 3 * distance), 3));
#elif defined(__AVX2__)
  return Vector<Word>(_mm256_set_m128i(load<__m128i>(first + distance), load<__m128i>(first)));
#else
  return load<Vector<Word>>(first);
#endif
}

// The float16 in the low bits of each lane.
ARGRED_FN Vector<float> widen_float16(Vector<uint32_t> bits) {
#if defined(__AVX512BW__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm512_maskz_cvtepi32_epi16(0xffff, __m512i(bits)));
#else
  using Integers = Vector<int32_t>;
  const auto magnitude = Integers(bits & 0x7fff);
  const auto subnormal = Integers(__builtin_convertvector(magnitude, Vector<float>) * 0x1p-24f);
  const Integers normal = (magnitude << 13) + ((127 - 15) << 23);
  const Integers finite = magnitude < 0x400 ? subnormal : normal;
  const Integers any = magnitude < 0x7c00 ? finite : normal | 0x7f800000;
  return Vector<float>(Vector<uint32_t>(any) | bits >> 15 << 31);
#endif
}

template <int Distance>
struct Swap {
  static constexpr int from(int lane) { return lane ^ Distance; }
};

template <typename Word, int Bytes = kVectorBytes / 2, typename Combine>
ARGRED_FN Word reduce_lanes(Vector<Word> v, Combine combine) {
  if constexpr (Bytes < sizeof(Word)) {
    return v[0];
  } else if constexpr (Bytes < 4) {
    // Shuffles of narrow lanes are slow or missing, and only lane 0 matters.
    return reduce_lanes<Word, Bytes / 2>(combine(v, Vector<Word>(Vector<uint32_t>(v) >> 8 * Bytes)),
                                         combine);
  } else {
    const auto units = Vector<uint32_t>(v);
    const auto swapped =
        shuffle<Swap<Bytes / 4>>(units, units, std::make_integer_sequence<int, kLanes<uint32_t>>());
    return reduce_lanes<Word, Bytes / 2>(combine(v, Vector<Word>(swapped)), combine);
  }
}

template <typename Word>
ARGRED_FN Word greatest_lane(Vector<Word> v) {
  return reduce_lanes<Word>(v, [](auto a, auto b) { return greater_of(a, b); });
}

template <typename Word>
ARGRED_FN Word sum_of_lanes(Vector<Word> v) {
  return reduce_lanes<Word>(v, [](auto a, auto b) { return a + b; });
}

// A bit for each lane, set where a comparison holds.
template <typename Word, typename Comparison>
ARGRED_FN uint64_t true_lanes(Comparison holds) {
#if defined(__AVX512BW__)
  if (sizeof(Word) == 1) return _mm512_movepi8_mask(__m512i(holds));
  if (sizeof(Word) == 2) return _mm512_movepi16_mask(__m512i(holds));
  if (sizeof(Word) == 4) return _mm512_movepi32_mask(__m512i(holds));
  return _mm512_movepi64_mask(__m512i(holds));
#elif defined(__AVX2__)
  const auto all = __m256i(holds);
  if (sizeof(Word) == 1) return uint32_t(_mm256_movemask_epi8(all));
  if (sizeof(Word) == 4) return _mm256_movemask_ps(__m256(all));
  if (sizeof(Word) == 8) return _mm256_movemask_pd(__m256d(all));
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
#else
  // Each lane keeps a different bit, and a product adds up the lanes of a half in its top lane.
  constexpr int kHalf = kLanes<Word> / 2;
  constexpr uint64_t kOnes = ~uint64_t(0) / Word(~Word(0));
  const Vector<Word> bits = (Vector<Word>{} + 1) << (lane_numbers<Word>() % kHalf);
  const auto halves = Vector<uint64_t>(Vector<Word>(holds) & bits);
  const auto sum = [](uint64_t half) { return half * kOnes >> (64 - 8 * sizeof(Word)); };
  return sum(halves[0]) | sum(halves[1]) << kHalf;
#endif
}

// The lowest lane in which a comparison holds, or kLanes if there is none.
template <typename Word, typename Comparison>
ARGRED_FN int first_true_lane(Comparison holds) {
  const uint64_t lanes = true_lanes<Word>(holds);
  return lanes ? std::countr_zero(lanes) : kLanes<Word>;
}

}  // namespace
}  // namespace argred
