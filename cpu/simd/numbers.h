// From the bits of elements to numbers, and back.
//
// A reader splits a vector of narrow elements into parts with shifts, which cost less than
// shuffles: lane i of part p is element i * parts + p.
#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "../reduce/operation.h"
#include "../topk/shortlist.h"
#include "vector.h"

namespace argred {
namespace {

// The float that holds any float element of a Word's width.
template <typename Word>
using Number = std::conditional_t<sizeof(Word) == 8, double, float>;

// Integers, extended by their sign if they have one.
template <typename W>
struct IntegerReader {
  using Word = W;
  using Lane = WideKey<Word>;
  static constexpr int kBits = 8 * sizeof(Word);

  explicit IntegerReader(Operation operation)
      : sign(Word(operation.kind == ARGRED_SIGNED) << (kBits - 1)) {}

  ARGRED_FN Vector<Lane> read(Vector<Word> bits, int part) const {
    if constexpr (sizeof(Word) == sizeof(Lane)) return bits;
    return (Vector<Lane>(bits ^ sign) >> kBits * part & Word(~Word(0))) - Lane(sign);
  }

  Word sign;
};

// Integers less the lowest value of their type, so that none is negative.
template <typename W>
struct OffsetReader : IntegerReader<W> {
  using IntegerReader<W>::IntegerReader;
  using Lane = std::conditional_t<sizeof(W) < 4, uint32_t, uint64_t>;

  ARGRED_FN Vector<Lane> read(Vector<W> bits, int part) const {
    return Vector<Lane>(bits ^ this->sign) >> this->kBits * part & W(~W(0));
  }
};

template <typename W>
struct IntegerAsFloatReader {
  using Word = W;
  using Lane = Number<Word>;
  using Result = float;

  explicit IntegerAsFloatReader(Operation operation) : integers(operation) {}

  ARGRED_FN Vector<Lane> read(Vector<Word> bits, int part) const {
    using Signed = Vector<std::make_signed_t<WideKey<Word>>>;
    const auto wide = integers.read(bits, part);
    if (sizeof(Word) >= 4 && !integers.sign) return __builtin_convertvector(wide, Vector<Lane>);
    return __builtin_convertvector(Signed(wide), Vector<Lane>);
  }

  static ARGRED_FN Result round(Lane number) { return Result(number); }

  IntegerReader<Word> integers;
};

// float32 and float64.
template <typename W>
struct FloatReader {
  using Word = W;
  using Lane = Number<Word>;
  using Result = Lane;

  explicit FloatReader(Operation) {}

  ARGRED_FN Vector<Lane> read(Vector<Word> bits, int) const { return Vector<Lane>(bits); }
  static ARGRED_FN Result round(Lane number) { return number; }
};

// Drops the low `Bits` bits, rounding to nearest and ties to even.
template <int Bits>
ARGRED_FN uint32_t shift_to_even(uint32_t bits) {
  return (bits + (1 << (Bits - 1)) - 1 + (bits >> Bits & 1)) >> Bits;
}

struct Float16Reader {
  using Word = uint16_t;
  using Lane = float;
  using Result = uint16_t;

  explicit Float16Reader(Operation) {}

  ARGRED_FN Vector<float> read(Vector<Word> bits, int part) const {
    return widen_float16(Vector<uint32_t>(bits) >> 16 * part);
  }

  static ARGRED_FN Result round(float number) {
    const float size = std::fabs(number);
    const uint32_t normal = shift_to_even<13>(std::bit_cast<uint32_t>(size) - ((127 - 15) << 23));
    // Floats just above 0.5 are as far apart as float16's subnormals.
    const uint32_t subnormal = std::bit_cast<uint32_t>(size + 0.5f) & 0x7ff;
    const uint32_t magnitude = size < 0x1p-14f ? subnormal : lesser_of(normal, 0x7c00u);
    const uint32_t sign = std::bit_cast<uint32_t>(number) >> 16 & 0x8000;
    return Result(number == number ? sign | magnitude : 0x7e00);
  }
};

struct Bfloat16Reader {
  using Word = uint16_t;
  using Lane = float;
  using Result = uint16_t;

  explicit Bfloat16Reader(Operation) {}

  ARGRED_FN Vector<float> read(Vector<Word> bits, int part) const {
    const auto pairs = Vector<uint32_t>(bits);
    return Vector<float>(part ? pairs & 0xffff0000 : pairs << 16);
  }

  static ARGRED_FN Result round(float number) {
    return Result(number == number ? shift_to_even<16>(std::bit_cast<uint32_t>(number)) : 0x7fc0);
  }
};

// The numbers of `Narrow` as doubles.
template <typename Narrow>
struct DoubleReader : Narrow {
  using Narrow::Narrow;
  using Lane = double;

  ARGRED_FN Vector<double> read(Vector<typename Narrow::Word> bits, int part) const {
    if constexpr (std::is_same_v<typename Narrow::Lane, double>) {
      return Narrow::read(bits, part);
    } else {
      constexpr int kParts = sizeof(float) / sizeof(typename Narrow::Word);
      const auto pairs = Vector<uint64_t>(Narrow::read(bits, part % kParts));
      const auto chosen =
          __builtin_convertvector(pairs >> part / kParts * 32, Vector<uint32_t, kVectorBytes / 2>);
      return __builtin_convertvector(Vector<float, kVectorBytes / 2>(chosen), Vector<double>);
    }
  }
};

// exp(x) for x up to 0, or NaN for NaN. It stops falling where it no longer counts beside 1.
// `Floats` is a Lane or a vector of them.
template <typename Lane, typename Floats>
ARGRED_FN Floats falling_exp(Floats x) {
  using Bits = WideKey<Lane>;
  using Integers = std::conditional_t<std::is_same_v<Floats, Lane>, Bits, Vector<Bits>>;
  constexpr int kFraction = std::numeric_limits<Lane>::digits - 1;
  constexpr int kDegree = sizeof(Lane) == 8 ? 12 : 6;
  // Adding this rounds to an integer, which is left in the low bits.
  constexpr Lane kRounder = Bits(3) << (kFraction - 1);

  const Floats exponent = greater_of(Floats{} - 100, x * std::numbers::log2e_v<Lane>);
  const Floats rounded = exponent + kRounder, rest = exponent - (rounded - kRounder);
  const auto coefficient = [](int power) {
    double value = 1;
    for (int i = 1; i <= power; i++) value *= std::numbers::ln2 / i;
    return Lane(value);
  };
  const Floats series = [&]<int... I>(std::integer_sequence<int, I...>) {
    constexpr Lane kTerms[] = {coefficient(I)..., coefficient(kDegree)};
    Floats sum = Floats{} + kTerms[kDegree];
    ((sum = multiply_add(sum, rest, Floats{} + kTerms[kDegree - 1 - I])), ...);
    return sum;
  }(std::make_integer_sequence<int, kDegree>());
  const Integers scale =
      (std::bit_cast<Integers>(rounded) << kFraction) + std::bit_cast<Bits>(Lane(1));
  return series * std::bit_cast<Floats>(scale);
}

// log(x) for a normal positive x or NaN, in steps that the compiler can vectorise. Zero gives a
// finite number.
template <typename Lane>
ARGRED_FN Lane plain_log(Lane x) {
  using Bits = WideKey<Lane>;
  constexpr int kFraction = std::numeric_limits<Lane>::digits - 1,
                kTerms = sizeof(Lane) == 8 ? 10 : 4;
  const Bits bits = std::bit_cast<Bits>(x);
  const Bits offset = bits - std::bit_cast<Bits>(std::numbers::sqrt2_v<Lane> / 2);
  const int power = int(std::make_signed_t<Bits>(offset) >> kFraction);
  const Lane near_one = std::bit_cast<Lane>(bits - (offset >> kFraction << kFraction));
  // log(m) is 2 atanh((m - 1) / (m + 1)).
  const Lane ratio = (near_one - 1) / (near_one + 1);
  Lane series = 0;
#pragma GCC unroll 10
  for (int i = kTerms - 1; i >= 0; i--) series = series * (ratio * ratio) + Lane(2) / (2 * i + 1);
  // The last term is zero, or the NaN.
  return series * ratio + Lane(power) * std::numbers::ln2_v<Lane> + (x - x);
}

}  // namespace
}  // namespace argred
