// The sampler's passes over logits without NaN. Scores and exponents are in base 2.
//
// Every lane takes the same float steps at any width, and mass is added as integers, so results
// depend neither on the instruction set nor on the order of the logits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "../simd/numbers.h"
#include "../simd/vector.h"
#include "draw.h"

namespace argred {
namespace {

constexpr int64_t kDropChunk = 1024;

// A weight is two digits of this many bits. A chunk's sum of either fits in 32.
constexpr int kDigitBits = 21;
constexpr float kDigit = 1 << kDigitBits;

using Floats = Vector<float>;
using Integers = Vector<int32_t>;

// As many floats, and as many Words, as a vector has Numbers.
template <typename Word>
using NumberDrops = Vector<float, kLanes<Number<Word>> * sizeof(float)>;
template <typename Word>
using NumberBits = Vector<Word, kLanes<Number<Word>> * sizeof(Word)>;

template <typename Word>
ARGRED_FN Vector<Number<Word>> numbers_of(NumberBits<Word> words, int exponent) {
  if constexpr (sizeof(Word) > 2) {
    return Vector<Number<Word>>(words);
  } else {
    const auto bits = __builtin_convertvector(words, Vector<uint32_t>);
    return exponent == 8 ? Floats(bits << 16) : widen_float16(bits);
  }
}

template <typename Word>
ARGRED_FN Number<Word> logit_at(const Logits<Word>& logits, int64_t position) {
  return numbers_of<Word>(NumberBits<Word>{load<Word>(logits.data + position)}, logits.exponent)[0];
}

// The logits that count: those above `floor`, up to the row's finite `best`.
template <typename Word>
struct Window {
  Number<Word> best;
  Number<Word> floor = -INFINITY;
  Number<Word> gain = 1;  // of argred_drop
};

// Writes the drops of a chunk's logits, with -inf for those that do not count and to fill the last
// vector. Returns the chunk's length.
template <typename Word>
__attribute__((noinline)) int64_t write_drops(const Logits<Word>& logits, int64_t first,
                                              Window<Word> window, float* drops) {
  constexpr int kStep = kLanes<Number<Word>>;
  const auto drops_of = [window, exponent = logits.exponent](NumberBits<Word> words) {
    const auto numbers = numbers_of<Word>(words, exponent);
    const auto counted = numbers > window.floor ? argred_drop(numbers, window.best, window.gain)
                                                : -Number<Word>(INFINITY);
    return __builtin_convertvector(counted, NumberDrops<Word>);
  };
  const Word* const chunk = logits.data + first;
  const int64_t count = std::min(kDropChunk, logits.length - first), whole = count - count % kStep;
  for (int64_t i = 0; i < whole; i += kStep) {
    store(drops + i, drops_of(load<NumberBits<Word>>(chunk + i)));
  }
  if (kStep < kLanes<float>) store(drops + whole, Floats{} - INFINITY);
  if (whole < count) {
    Word copy[kStep];
    const Word* rest = chunk + whole;
    if (logits.end - rest < kStep) {
      std::fill_n(copy, kStep, 0);
      std::memcpy(copy, rest, (count - whole) * sizeof(Word));
      rest = copy;
    }
    const auto lanes = __builtin_convertvector(lane_numbers<Number<Word>>(), NumberDrops<Word>);
    const auto some = drops_of(load<NumberBits<Word>>(rest));
    store(drops + whole, lanes < float(count - whole) ? some : -INFINITY);
  }
  return count;
}

// 2 to the power of exponents that are at most 0, in units of a weight's upper digit.
ARGRED_FN Floats weights_of(Floats exponents) {
  // Adding this rounds to an integer, which is left in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const Floats clamped = greater_of(exponents, Floats{} - 3 * kDigitBits);
  const Floats rounded = clamped + kRounder;
  const Floats x = (clamped - (rounded - kRounder)) * float(M_LN2);
  const Floats square = x * x;
  const Floats tail = (1 / 24.0f + x * (1 / 120.0f)) + square * (1 / 720.0f);
  const Floats series = 1 + (x + square * ((1 / 2.0f + x * (1 / 6.0f)) + square * tail));
  return Floats(Vector<uint32_t>(series) + ((Vector<uint32_t>(rounded) + kDigitBits) << 23));
}

// A sum of up to kDropChunk weights in each lane.
struct Digits {
  Integers uppers = {}, lowers = {};

  ARGRED_FN void add(Floats exponents) {
    const Floats weights = weights_of(exponents);
    const auto whole = __builtin_convertvector(weights, Integers);
    const Floats rest = weights - __builtin_convertvector(whole, Floats);
    uppers += whole;
    lowers += __builtin_convertvector(rest * kDigit, Integers);
  }
};

ARGRED_FN double from_digits(uint64_t upper, uint64_t lower) {
  return (double(upper) + double(lower) / kDigit) / kDigit;
}

ARGRED_FN float logprob_of(double drop, double mass) { return float(drop - std::log(mass)); }

// The sum of 2^(scale * (logit - best)) over the window.
template <typename Word>
__attribute__((noinline)) double mass_of(const Logits<Word>& logits, Window<Word> window,
                                         float scale) {
  alignas(kVectorBytes) float drops[kDropChunk + kLanes<float>];
  uint64_t upper = 0, lower = 0;
  for (int64_t first = 0; first < logits.length; first += kDropChunk) {
    const int64_t count = write_drops(logits, first, window, drops);
    Digits digits;
    for (int64_t i = 0; i < count; i += kLanes<float>) digits.add(load<Floats>(drops + i) * scale);
    upper += sum_of_lanes<uint32_t>(Vector<uint32_t>(digits.uppers));
    lower += sum_of_lanes<uint32_t>(Vector<uint32_t>(digits.lowers));
  }
  return from_digits(upper, lower);
}

// Of positive, normal floats. The series is that of artanh, on a mantissa between 2^-1/2 and 2^1/2.
ARGRED_FN Floats logarithms(Floats x) {
  const Integers exponents = (Integers(x) - std::bit_cast<int32_t>(float(M_SQRT1_2))) >> 23;
  const auto mantissas = Floats(Integers(x) - exponents * (1 << 23));
  const Floats ratio = (mantissas - 1) / (mantissas + 1), square = ratio * ratio;
  const Floats tail = (1 / 5.0f + square * (1 / 7.0f)) + square * square * (1 / 9.0f);
  const Floats series = (1 + square * (1 / 3.0f)) + square * square * tail;
  return __builtin_convertvector(exponents, Floats) + ratio * float(2 * M_LOG2E) * series;
}

// As argred_noise in metal/sampling/sampler.h.
ARGRED_FN Floats noise_of(Vector<uint32_t> hashes) {
  const Floats u = lesser_of((__builtin_convertvector(hashes, Floats) + 0.5f) * 0x1p-32f,
                             Floats{} + (1 - 0x1p-24f));
  // 1 - u would round away the small uniforms that decide most draws.
  const Floats series = u * (1 + u * (1 / 2.0f + u * (1 / 3.0f + u * (1 / 4.0f + u * (1 / 5.0f)))));
  return -logarithms(u < 1 / 16.0f ? series : logarithms(1 - u) * float(-M_LN2));
}

// At least noise_of, with a margin for rounding. The noise is under -log2 of its uniform, and a
// float's bits, read as an integer, are a line that stays under its logarithm.
ARGRED_FN Floats noise_bounds(Vector<uint32_t> hashes) {
  const auto halves = __builtin_convertvector(Integers(hashes >> 1), Floats);
  return (127 + 31.001f) - __builtin_convertvector(Integers(halves), Floats) * 0x1p-23f;
}

struct Scoring {
  ArgredSeed seed;
  float scale;         // from a drop to a score
  float filter_scale;  // from a drop to the exponent of the mass that top_p and min_p weigh
};

// The exponents from `least` up to, but without, `limit`.
struct ExponentRange {
  float least;
  float limit;
};

template <typename Word>
struct Contender {
  // Every score but -inf beats this one.
  float score = std::numeric_limits<float>::lowest();
  Number<Word> logit = 0;
  uint32_t token = 0;

  bool beats(const Contender& other) const {
    if (score != other.score) return score > other.score;
    return logit != other.logit ? logit > other.logit : token < other.token;
  }
};

// The best of `leader` and the tokens in both the window and the range. Only the few vectors whose
// bounds reach the leader's score need their noise.
template <typename Word>
__attribute__((noinline)) Contender<Word> best_scored(const Logits<Word>& logits,
                                                      Window<Word> window, ExponentRange range,
                                                      const Scoring& scoring,
                                                      Contender<Word> leader) {
  alignas(kVectorBytes) float drops[kDropChunk + kLanes<float>];
  for (int64_t first = 0; first < logits.length; first += kDropChunk) {
    const int64_t count = write_drops(logits, first, window, drops);
    for (int64_t i = 0; i < count; i += kLanes<float>) {
      const auto tokens = logits.indices ? load<Vector<uint32_t>>(logits.indices + first + i)
                                         : lane_numbers<uint32_t>() + uint32_t(first + i);
      const auto some = load<Floats>(drops + i);
      const Floats counted = some * scoring.filter_scale >= range.least ? some : -INFINITY;
      const auto hashes = argred_hash(scoring.seed, tokens);
      const Floats bounds = counted * scoring.scale + noise_bounds(hashes);
      if (!true_lanes<uint32_t>(bounds >= leader.score)) [[likely]]
        continue;

      const Floats allowed = some * scoring.filter_scale < range.limit ? counted : -INFINITY;
      const Floats scores = allowed * scoring.scale + noise_of(hashes);
      const float top = std::max(greatest_lane<float>(scores), leader.score);
      for (auto lanes = true_lanes<uint32_t>(scores == top); lanes; lanes &= lanes - 1) {
        const int lane = std::countr_zero(lanes);
        const Contender<Word> next = {top, logit_at(logits, first + i + lane), tokens[lane]};
        if (next.beats(leader)) leader = next;
      }
    }
  }
  return leader;
}

}  // namespace
}  // namespace argred
