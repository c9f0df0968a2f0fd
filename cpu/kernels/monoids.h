// The arithmetic of each reduction without indices.
//
// A monoid's `Total<T>` is what some numbers fold to, where T is a Lane or a vector of them. `of`
// makes the total of one number, and `kNeutral` is the number that changes no total. An op adds a
// reader of elements, and `finish` from totals to results.
#pragma once

#include <functional>
#include <limits>
#include <type_traits>

#include "numbers.h"

namespace argred {
namespace {

// For monoids whose total is one number.
template <typename L, int Neutral>
struct Plain {
  using Lane = L;
  template <typename T>
  using Total = T;
  static constexpr Lane kNeutral = Neutral;

  static ARGRED_FN auto of(auto number) { return number; }
  static ARGRED_FN Vector<Lane> identity() { return Vector<Lane>{} + kNeutral; }
  static ARGRED_FN Lane value(Lane total) { return total; }
};

template <typename Lane, int Neutral, typename Combine>
struct Simple : Plain<Lane, Neutral> {
  template <typename T>
  static ARGRED_FN T combine(T a, T b) {
    return Combine()(a, b);
  }

  static ARGRED_FN Lane across(Vector<Lane> totals) { return fold_lanes<Lane>(totals, Combine()); }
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

template <typename L>
struct LogSumExp {
  using Lane = L;
  using V = Vector<Lane>;
  static constexpr Lane kNeutral = -std::numeric_limits<Lane>::infinity();

  template <typename T>
  struct Total {
    T peak;
    T mass;  // the sum of exp(x - peak), which carries any NaN
  };

  static ARGRED_FN Total<V> of(V numbers) { return {numbers, V{} + 1}; }
  static ARGRED_FN Total<V> identity() { return {V{} + kNeutral, V{}}; }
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

  static void finish(const Folding&, const void* totals, int64_t count, int64_t, void* results) {
    std::memcpy(results, totals, count * sizeof(typename Reader::Lane));
  }
};

// The ops with a float result.
template <template <typename> typename M, typename R>
struct FloatOp {
  using Reader = R;
  using Lane = typename Reader::Lane;
  using Monoid = M<Lane>;

  static void finish(const Folding& folding, const void* totals, int64_t count, int64_t length,
                     void* results) {
    const auto* from = static_cast<const typename Monoid::template Total<Lane>*>(totals);
    auto* to = static_cast<typename Reader::Result*>(results);
    if (folding.op == FoldOp::kMean) {
      for (int64_t i = 0; i < count; i++)
        to[i] = Reader::round(Monoid::value(from[i]) / Lane(length));
    } else {
      for (int64_t i = 0; i < count; i++) to[i] = Reader::round(Monoid::value(from[i]));
    }
  }
};

// The order in which the element that decides max, min, maxabs, any or all ranks highest.
template <typename Word>
ARGRED_FN ArgredOrder<Word> deciding_order(Folding folding) {
  constexpr Word kOnes = Word(~Word(0));
  ArgredOrder<Word> order = argred_order<Word>(folding.kind, 8 * sizeof(Word), folding.exponent,
                                               folding.op != FoldOp::kMin, false);
  if (folding.op == FoldOp::kMax || folding.op == FoldOp::kMin) return order;
  // Negating a negative integer gives its magnitude, and -x - 1 puts zero on top.
  order.is_float = folding.op == FoldOp::kMaxAbs && folding.kind == ARGRED_SIGNED ? kOnes : 0;
  order.reverse = order.bias = folding.op == FoldOp::kAll ? kOnes : 0;
  return order;
}

// Unless the sign bit negates an element, a rank only flips some of its bits.
template <typename W, bool SignNegates>
struct RankReader {
  using Word = W;
  using Lane = Word;

  explicit RankReader(Folding folding) : order(deciding_order<Word>(folding)) {}

  ARGRED_FN Vector<Word> read(Vector<Word> bits, int) const {
    return SignNegates ? argred_rank(order, bits) : (bits & order.magnitude) ^ order.bias;
  }

  ArgredOrder<Word> order;
};

template <typename Word, bool SignNegates>
struct RankOp {
  using Reader = RankReader<Word, SignNegates>;
  using Monoid = Greatest<Word>;

  static void finish(const Folding& folding, const void* totals, int64_t count, int64_t,
                     void* results) {
    const Word* ranks = static_cast<const Word*>(totals);
    const ArgredOrder<Word> order = deciding_order<Word>(folding);
    if (folding.op == FoldOp::kMaxAbs) {
      std::memcpy(results, totals, count * sizeof(Word));
    } else if (folding.op == FoldOp::kAny || folding.op == FoldOp::kAll) {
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
