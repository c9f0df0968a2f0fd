// The part of check.cpp that compares the reductions without indices with plain loops.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <type_traits>
#include <vector>

#include "reduce/reduce.h"

namespace argred {

// A result, and how far rounding may move it. A long double holds any 64-bit integer.
struct Expected {
  long double value;
  long double error = 0;
};

template <typename Number, typename Word>
Expected plain_reduce(Operation operation, const std::vector<Word>& row) {
  using enum ReduceOp;
  using Wide = std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>;
  long double sum = 0, magnitudes = 0, high = -INFINITY, low = INFINITY, mass = 0;
  Wide wrapped = operation.op == kProd;
  size_t zeros = 0;
  bool has_nan = false;
  for (Word word : row) {
    const long double x = std::bit_cast<Number>(word);
    sum += x;
    magnitudes += std::abs(x);
    high = std::max(high, x);
    low = std::min(low, x);
    zeros += x == 0;
    has_nan |= x != x;
    if constexpr (std::is_integral_v<Number>) {
      wrapped = operation.op == kProd ? wrapped * Wide(Number(word)) : wrapped + Wide(Number(word));
    }
  }
  if (operation.op == kAny) return {zeros < row.size() ? 1.0L : 0};
  if (operation.op == kAll) return {zeros == 0 ? 1.0L : 0};
  if (has_nan) return {NAN};
  if (operation.op == kMax) return {high};
  if (operation.op == kMin) return {low};
  if (operation.op == kMaxAbs) return {std::max(high, -low)};

  const double accuracy = operation.exponent && sizeof(Word) == 2 ? 4e-3 : 1e-5;
  if (operation.op == kMean) return {sum / row.size(), accuracy * magnitudes / row.size()};
  if (operation.op == kLogSumExp) {
    for (Word word : row) mass += std::exp(double(std::bit_cast<Number>(word) - high));
    return {high + std::log(mass), accuracy * (1 + std::abs(high) + std::log(mass))};
  }
  if (std::is_integral_v<Number>) return {static_cast<long double>(wrapped)};
  return {sum, accuracy * magnitudes};
}

// Calls `use` with a value of the result's type. Wrapped integers are read as unsigned.
template <typename Number, typename Word, typename Use>
int with_result_type(ReduceOp op, Use use) {
  using enum ReduceOp;
  if (op == kAny || op == kAll) return use(uint8_t());
  if constexpr (std::is_integral_v<Number>) {
    if (op == kMaxAbs) return use(Word());
    if (op == kMean || op == kLogSumExp) return use(float());
    if (op == kSum || op == kProd) {
      return use(std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>());
    }
  }
  return use(Number());
}

// Gives floats a magnitude from 1 up to 2, so that no order of adding them overflows.
template <typename Word>
void tame(std::vector<Word>& bits, int exponent) {
  const Word top = Word(1) << (8 * sizeof(Word) - 1), unit = top >> exponent;
  for (Word& word : bits) word = Word((word & (top | (unit - 1))) | (top / 2 - unit));
}

template <typename Number, typename Word>
int count_reduce_failures(Operation operation, const Layout& layout, const Word* data,
                          const std::vector<std::vector<Word>>& rows) {
  std::vector<Expected> expected;
  for (const auto& row : rows) expected.push_back(plain_reduce<Number>(operation, row));
  return with_result_type<Number, Word>(operation.op, [&]<typename Result>(Result) {
    const auto is_right = [](Result result, Expected wanted) {
      const long double got = result;
      if (std::isnan(wanted.value)) return std::isnan(got);
      return got == wanted.value || std::abs(got - wanted.value) <= wanted.error;
    };
    int failures = 0;
    for (const Isa* isa : supported_isas()) {
      for (Budget budget : {Budget{1}, Budget{3, 64}}) {
        std::vector<Result> results(rows.size());
        reduce({isa, budget}, operation, layout, data,
               {results.data(), layout.outputs, sizeof(Result)});
        bool right = std::ranges::equal(results, expected, is_right);
        const bool in_order = layout.axes.size() == 1 && layout.axes[0].stride == Place{1, 1, 0};
        if (in_order && layout.outputs >= kFullVector) {
          std::ranges::fill(results, Result());
          reduce_singles({isa, budget}, operation, data,
                         {results.data(), layout.outputs, sizeof(Result)});
          right &= std::ranges::equal(results, expected, is_right);
        }
        if (right) continue;
        failures++;
        std::printf("wrong: reduction %d, %s, %d threads, kind %d, %d bits\n", int(operation.op),
                    isa->name, budget.threads, operation.kind, operation.bits);
      }
    }
    return failures;
  });
}

}  // namespace argred
