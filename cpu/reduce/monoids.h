// The arithmetic of each reduction without indices.
//
// A monoid's `Total<T>` is what some numbers reduce to, where T is a Lane or a vector of them. `of`
// makes the total of one number, `combine` joins two totals, and `across` those in a vector's
// lanes. An op adds a reader of elements, and `finish` from totals to results.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <type_traits>

#include "../simd/numbers.h"

namespace argred {
namespace {

// For monoids whose total is one number.
template <typename L, int Neutral, typename Combine>
struct Simple {
  using Lane = L;
  template <typename T>
  using Total = T;

  static ARGRED_FN auto of(auto number) { return number; }
  static ARGRED_FN Vector<Lane> identity() { return Vector<Lane>{} + Lane(Neutral); }
  static ARGRED_FN Lane value(Lane total) { return total; }

  template <typename T>
  static ARGRED_FN T combine(T a, T b) {
    return Combine()(a, b);
  }

  static ARGRED_FN Lane across(Vector<Lane> totals) {
    return reduce_lanes<Lane>(totals, Combine());
  }
};

struct Greater {
  template <typename T>
  ARGRED_FN T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return greater_of(a, b);
    } else {
      return running_max(a, b);
    }
  }
};

template <typename Lane>
using Sum = Simple<Lane, 0, std::plus<>>;
template <typename Lane>
using Product = Simple<Lane, 1, std::multiplies<>>;
template <typename Lane>
using Greatest = Simple<Lane, 0, Greater>;

// The totals in the lanes of `totals`, combined. Each field of a Total is as wide as a Lane.
template <typename Monoid, typename Totals>
ARGRED_FN auto combine_lanes(Totals totals) {
  using One = typename Monoid::template Total<typename Monoid::Lane>;
  using Lane = typename Monoid::Lane;
  constexpr size_t kFields = sizeof(One) / sizeof(Lane);
  const auto vectors = std::bit_cast<std::array<Vector<Lane>, kFields>>(totals);
  const auto in_lane = [&](int lane) {
    std::array<Lane, kFields> fields;
    for (size_t i = 0; i < kFields; i++) fields[i] = vectors[i][lane];
    return std::bit_cast<One>(fields);
  };
  One all = in_lane(0);
  for (int lane = 1; lane < kLanes<Lane>; lane++) all = Monoid::combine(all, in_lane(lane));
  return all;
}

// A product of floats as fraction * 2^exponent, so that no partial product overflows.
template <typename L>
struct ScaledProduct {
  using Lane = L;
  using V = Vector<double>;

  template <typename T>
  struct Total {
    T fraction;  // from 1 up to 2 in size, or else zero, infinite or NaN
    std::conditional_t<std::is_same_v<T, V>, Vector<int64_t>, int64_t> exponent;
  };

  template <typename T>
  static ARGRED_FN Total<T> normalised(Total<T> total) {
    const auto bits = std::bit_cast<decltype(total.exponent)>(total.fraction);
    const auto field = bits >> 52 & 0x7ff;
    const auto shift = ((field + 1) & 0x7fe) == 0 ? 0 : field - 1023;
    return {std::bit_cast<T>(bits - (shift << 52)), total.exponent + shift};
  }

  static ARGRED_FN Total<V> of(V numbers) {
    const auto subnormal = (Vector<int64_t>(numbers) >> 52 & 0x7ff) == 0;
    return normalised<V>({subnormal ? numbers * 0x1p64 : numbers, subnormal & -64});
  }
  static ARGRED_FN Total<V> identity() { return {V{} + 1, Vector<int64_t>{}}; }
  static ARGRED_FN double value(Total<double> total) {
    return std::ldexp(total.fraction, int(std::clamp<int64_t>(total.exponent, -4096, 4096)));
  }

  template <typename T>
  static ARGRED_FN Total<T> combine(Total<T> a, Total<T> b) {
    return normalised<T>({a.fraction * b.fraction, a.exponent + b.exponent});
  }

  static ARGRED_FN Total<double> across(Total<V> totals) {
    return normalised<double>({reduce_lanes<double>(totals.fraction, std::multiplies<>()),
                               sum_of_lanes<int64_t>(totals.exponent)});
  }
};

// An exact sum of unsigned integers, in two words.
template <typename L>
struct WideSum {
  using Lane = L;
  using V = Vector<Lane>;

  template <typename T>
  struct Total {
    T low;
    T high;
  };

  static ARGRED_FN Total<V> of(V numbers) { return {numbers, V{}}; }
  static ARGRED_FN Total<V> identity() { return {V{}, V{}}; }

  template <typename T>
  static ARGRED_FN Total<T> combine(Total<T> a, Total<T> b) {
    const T low = a.low + b.low, high = a.high + b.high;
    return {low, low < a.low ? high + 1 : high};
  }

  static ARGRED_FN Total<Lane> across(Total<V> totals) { return combine_lanes<WideSum>(totals); }
};

template <typename L>
struct LogSumExp {
  using Lane = L;
  using V = Vector<Lane>;

  template <typename T>
  struct Total {
    T peak;
    T mass;  // the sum of exp(x - peak), which carries any NaN
  };

  static ARGRED_FN Total<V> of(V numbers) { return {numbers, V{} + 1}; }
  static ARGRED_FN Total<V> identity() {
    return {V{} - std::numeric_limits<Lane>::infinity(), V{}};
  }
  static ARGRED_FN Lane value(Total<Lane> total) { return total.peak + plain_log(total.mass); }

  // exp(lower - higher). Equal infinities must give 1, not NaN.
  template <typename T>
  static ARGRED_FN T share(T lower, T higher) {
    return falling_exp<Lane>(lower == higher ? T{} : lower - higher);
  }

  // Only the total with the lower peak needs scaling, so one exponential serves.
  template <typename T>
  static ARGRED_FN Total<T> combine(Total<T> a, Total<T> b) {
    const auto rises = b.peak > a.peak;
    const T peak = rises ? b.peak : a.peak;
    const T scale = share(rises ? a.peak : b.peak, peak);
    return {peak, multiply_add(rises ? a.mass : b.mass, scale, rises ? b.mass : a.mass)};
  }

  static ARGRED_FN Total<Lane> across(Total<V> totals) {
    const Lane peak = greatest_lane<Lane>(totals.peak);
    return {peak, sum_of_lanes<Lane>(totals.mass * share(totals.peak, V{} + peak))};
  }
};

// sum and prod of integers, which wrap.
template <template <typename> typename M, typename Word>
struct IntegerOp {
  using Reader = IntegerReader<Word>;
  using Monoid = M<typename Reader::Lane>;

  static void finish(const Operation&, const void* totals, int64_t count, int64_t, void* results) {
    std::memcpy(results, totals, count * sizeof(typename Reader::Lane));
  }
};

template <typename Word>
struct IntegerMeanOp {
  using Reader = OffsetReader<Word>;
  using Lane = typename Reader::Lane;
  using Monoid = WideSum<Lane>;

  static void finish(const Operation& operation, const void* totals, int64_t count, int64_t length,
                     void* results) {
    const auto* from = static_cast<const typename Monoid::template Total<Lane>*>(totals);
    using Wide = std::conditional_t<sizeof(Lane) == 4, int64_t, __int128>;
    const Wide offset = Wide(Reader(operation).sign) * length;
    for (int64_t i = 0; i < count; i++) {
      const Wide sum = (Wide(from[i].high) << 8 * sizeof(Lane) | from[i].low) - offset;
      // Converting 128 bits is slow, and seldom needed.
      const double number = sum == int64_t(sum) ? double(int64_t(sum)) : double(sum);
      static_cast<float*>(results)[i] = float(number / double(length));
    }
  }
};

// The ops with a float result.
template <template <typename> typename M, typename R>
struct FloatOp {
  using Reader = R;
  using Lane = typename Reader::Lane;
  using Monoid = M<Lane>;

  static void finish(const Operation& operation, const void* totals, int64_t count, int64_t length,
                     void* results) {
    const auto* from = static_cast<const typename Monoid::template Total<Lane>*>(totals);
    const auto write = [&](auto* to, auto round) {
      if (operation.op == ReduceOp::kMean) {
        for (int64_t i = 0; i < count; i++) to[i] = round(Monoid::value(from[i]) / Lane(length));
      } else {
        for (int64_t i = 0; i < count; i++) to[i] = round(Monoid::value(from[i]));
      }
    };
    if (sizeof(typename Reader::Result) < sizeof(float) && operation.unrounded) {
      write(static_cast<float*>(results), [](Lane number) { return float(number); });
    } else {
      write(static_cast<typename Reader::Result*>(results),
            [](Lane number) { return Reader::round(number); });
    }
  }
};

// The order in which the element that decides max, min, maxabs, any or all ranks highest.
template <typename Word>
ARGRED_FN ArgredOrder<Word> deciding_order(Operation operation) {
  constexpr Word kOnes = Word(~Word(0));
  ArgredOrder<Word> order = argred_order<Word>(operation.kind, 8 * sizeof(Word), operation.exponent,
                                               operation.op != ReduceOp::kMin, false);
  if (operation.op == ReduceOp::kMax || operation.op == ReduceOp::kMin) return order;
  // Negating a negative integer gives its magnitude, and -x - 1 puts zero on top.
  order.is_float = operation.op == ReduceOp::kMaxAbs && operation.kind == ARGRED_SIGNED ? kOnes : 0;
  order.reverse = order.bias = operation.op == ReduceOp::kAll ? kOnes : 0;
  return order;
}

// Unless the sign bit negates an element, a rank only flips some of its bits.
template <typename W, bool SignNegates>
struct RankReader {
  using Word = W;
  using Lane = Word;

  explicit RankReader(Operation operation) : order(deciding_order<Word>(operation)) {}

  ARGRED_FN Vector<Word> read(Vector<Word> bits, int) const {
    return SignNegates ? argred_rank(order, bits) : (bits & order.magnitude) ^ order.bias;
  }

  ArgredOrder<Word> order;
};

template <typename Word, bool SignNegates>
struct RankOp {
  using Reader = RankReader<Word, SignNegates>;
  using Monoid = Greatest<Word>;

  static void finish(const Operation& operation, const void* totals, int64_t count, int64_t,
                     void* results) {
    const Word* ranks = static_cast<const Word*>(totals);
    const ArgredOrder<Word> order = deciding_order<Word>(operation);
    if (operation.op == ReduceOp::kMaxAbs) {
      std::memcpy(results, totals, count * sizeof(Word));
    } else if (operation.op == ReduceOp::kAny || operation.op == ReduceOp::kAll) {
      // The bias is the rank of zero.
      for (int64_t i = 0; i < count; i++) static_cast<bool*>(results)[i] = ranks[i] != order.bias;
    } else {
      for (int64_t i = 0; i < count; i++) {
        static_cast<Word*>(results)[i] = element_with(order, argred_key_of_rank(order, ranks[i]));
      }
    }
  }

  static ARGRED_FN Word element_with(ArgredOrder<Word> order, Word key) {
    const Word value = Word((Word(key - order.bias) ^ order.reverse) - order.reverse);
    const Word sign = Word(value & ~order.magnitude);
    return sign ? Word(sign | Word(0 - value)) : value;
  }
};

}  // namespace
}  // namespace argred
