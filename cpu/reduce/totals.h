// The totals of a vector of elements, for any op of monoids.h.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "monoids.h"

namespace argred {
namespace {

// Vectors reduced in turn before their total joins the rest, which bounds the rounding error.
constexpr int64_t kReduceBlock = 64;

template <typename Lane, int Half>
struct Weave {
  static constexpr int from(int lane) {
    return (Half * kLanes<Lane> + lane) / 2 + lane % 2 * kLanes<Lane>;
  }
};

// Stores lane 0 of each vector, then lane 1 of each, and so on. It takes log2(Count) perfect
// shuffles.
template <typename Lane, int Count>
ARGRED_FN void store_interleaved(void* target, Vector<Lane> (&vectors)[Count]) {
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<Lane>>();
  using Bits = Vector<WideKey<Lane>>;
  if constexpr (Count > 1) {
#pragma GCC unroll 3
    for (int round = 0; round < __builtin_ctz(Count); round++) {
      Vector<Lane> woven[Count];
#pragma GCC unroll 4
      for (int i = 0; i < Count / 2; i++) {
        const auto a = Bits(vectors[i]), b = Bits(vectors[i + Count / 2]);
        woven[2 * i] = Vector<Lane>(shuffle<Weave<Lane, 0>>(a, b, kAll));
        woven[2 * i + 1] = Vector<Lane>(shuffle<Weave<Lane, 1>>(a, b, kAll));
      }
#pragma GCC unroll 8
      for (int i = 0; i < Count; i++) vectors[i] = woven[i];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Count; i++) store(static_cast<char*>(target) + i * kVectorBytes, vectors[i]);
}

// A total for each element of a vector.
template <typename Op>
struct Totals {
  using Reader = typename Op::Reader;
  using Monoid = typename Op::Monoid;
  using Word = typename Reader::Word;
  using Lane = typename Reader::Lane;
  using One = typename Monoid::template Total<Lane>;
  static constexpr int kParts = sizeof(Lane) / sizeof(Word);

  typename Monoid::template Total<Vector<Lane>> parts[kParts];

  static ARGRED_FN Totals of_parts(auto part) {
    return [&]<int... P>(std::integer_sequence<int, P...>) __attribute__((always_inline)) {
      return Totals{{part(P)...}};
    }(std::make_integer_sequence<int, kParts>());
  }

  static ARGRED_FN Totals identity() {
    return of_parts([](int) { return Monoid::identity(); });
  }

  static ARGRED_FN Totals of(Reader reader, Vector<Word> bits) {
    return of_parts([&](int p) { return Monoid::of(reader.read(bits, p)); });
  }

  // The elements before `first` count for nothing.
  static ARGRED_FN Totals of_last(Reader reader, Vector<Word> bits, int first) {
    const Vector<Lane> places = lane_numbers<Lane>() * Lane(kParts);
    return of_parts([&](int p) {
      using Fields = std::array<Vector<Lane>, sizeof parts[0] / kVectorBytes>;
      const auto none = std::bit_cast<Fields>(Monoid::identity());
      auto fields = std::bit_cast<Fields>(Monoid::of(reader.read(bits, p)));
#pragma GCC unroll 4
      for (size_t i = 0; i < fields.size(); i++) {
        fields[i] = places + Lane(p) >= Lane(first) ? fields[i] : none[i];
      }
      return std::bit_cast<decltype(Monoid::identity())>(fields);
    });
  }

  // The vectors from `begin` up to `end`, of which there is at least one.
  static ARGRED_FN Totals of_range(Reader reader, int64_t begin, int64_t end, auto vector) {
    if constexpr (std::is_same_v<Op, IntegerOp<Sum, uint8_t>>) {
      return sum_of_bytes(reader.sign, begin, end, vector);
    }
    if constexpr (std::is_same_v<Op, IntegerMeanOp<Word>> && sizeof(Word) < 8) {
      // No range is long enough to carry into the high words.
      Totals totals = identity();
      for (int64_t i = begin; i < end; i++) {
        const auto bits = vector(i);
#pragma GCC unroll 4
        for (int p = 0; p < kParts; p++) totals.parts[p].low += reader.read(bits, p);
      }
      return totals;
    }
    if constexpr (std::is_same_v<Monoid, ScaledProduct<double>> && sizeof(Word) < 8) {
      return product_of_floats(reader, begin, end, vector);
    }
    Totals totals = of(reader, vector(begin));
    for (int64_t i = begin + 1; i < end; i++) totals.add(of(reader, vector(i)));
    return totals;
  }

  // A block of bytes fits in 16-bit sums, which take a third of the instructions.
  static ARGRED_FN Totals sum_of_bytes(Word sign, int64_t begin, int64_t end, auto vector) {
    Vector<uint16_t> evens = {}, odds = {};
    for (int64_t i = begin; i < end; i++) {
      const auto pairs = Vector<uint16_t>(vector(i) ^ sign);
      evens += pairs & 0xff;
      odds += pairs >> 8;
    }
    return of_parts([&](int p) {
      return (Vector<Lane>(p % 2 ? odds : evens) >> p / 2 * 16 & 0xffff) -
             Lane(sign * (end - begin));
    });
  }

  // A fraction times six float32 factors always fits a double, so it is seldom normalised.
  static ARGRED_FN Totals product_of_floats(Reader reader, int64_t begin, int64_t end,
                                            auto vector) {
    Totals totals = identity();
    while (begin < end) {
      for (const int64_t pause = std::min(begin + 6, end); begin < pause; begin++) {
        const auto bits = vector(begin);
#pragma GCC unroll 4
        for (int p = 0; p < kParts; p++) totals.parts[p].fraction *= reader.read(bits, p);
      }
      totals = of_parts([&](int p) { return Monoid::normalised(totals.parts[p]); });
    }
    return totals;
  }

  static ARGRED_FN Totals of_blocks(Reader reader, int64_t count, auto vector) {
    Totals totals = identity();
    for (int64_t begin = 0; begin < count; begin += kReduceBlock) {
      totals.join(begin == 0,
                  of_range(reader, begin, std::min(begin + kReduceBlock, count), vector));
    }
    return totals;
  }

  ARGRED_FN void add(const Totals& other) {
    *this = of_parts([&](int p) { return Monoid::combine(parts[p], other.parts[p]); });
  }

  // `add`, which the first time only copies.
  ARGRED_FN void join(bool is_first, const Totals& other) {
    if (is_first) {
      *this = other;
    } else {
      add(other);
    }
  }

  ARGRED_FN One across() const {
    auto all = parts[0];
#pragma GCC unroll 4
    for (int p = 1; p < kParts; p++) all = Monoid::combine(all, parts[p]);
    return Monoid::across(all);
  }

  // Writes kLanes<Word> totals in the order of their elements.
  ARGRED_FN void save(One* target) const {
    Vector<Lane> vectors[sizeof parts / kVectorBytes];
    std::memcpy(vectors, parts, sizeof parts);
    store_interleaved<Lane>(target, vectors);
  }
};

}  // namespace
}  // namespace argred
