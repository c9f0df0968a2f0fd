// The arithmetic of each reduction without indices, for value_operator.h.
//
// `of` and `of_pack` make a Total of one element and of a pack, and `combine` joins two.
// `shuffled` fetches another lane's, and `simd` joins those of all lanes. The result
// is a float to convert to the output's type, or else the very bits to store.
#pragma once

#include "../common/numbers.h"
#include "../platform/simdgroup.h"

// A pack as its elements in turn.
template <typename Monoid>
ARGRED_FN typename Monoid::Total argred_reduce_pack(ArgredElements::Pack pack) {
  typename Monoid::Total total = Monoid::of(argred_element(pack, 0));
  ARGRED_UNROLL
  for (int place = 1; place < ARGRED_PACK_LENGTH; place++) {
    total = Monoid::combine(total, Monoid::of(argred_element(pack, place)));
  }
  return total;
}

// A sum that carries its rounding error along (Kahan's), so that the error does not grow with the
// length. The true sum is `sum - excess`.
struct ArgredCompensated {
  float sum;
  float excess;
};

ARGRED_FN ArgredCompensated argred_add(ArgredCompensated a, ArgredCompensated b) {
  // Near the largest float, a correction can overflow where the plain sum does not. It is dropped.
  const float corrected = b.sum - (a.excess + b.excess);
  const float term = argred_is_finite(corrected) ? corrected : b.sum;
  const float sum = a.sum + term, excess = (sum - a.sum) - term;
  return {sum, argred_is_finite(excess) ? excess : 0.0f};
}

// A term has an excess of -0, which unlike +0 the compiler need not add.
struct ArgredFloatSum {
  typedef ArgredCompensated Total;
  static ARGRED_FN Total identity() { return {0, 0}; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return {argred_number(bits), -0.0f}; }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    float sum = argred_number(argred_element(pack, 0));
    ARGRED_UNROLL
    for (int place = 1; place < ARGRED_PACK_LENGTH; place++)
      sum += argred_number(argred_element(pack, place));
    return {sum, -0.0f};
  }
  static ARGRED_FN Total combine(Total a, Total b) { return argred_add(a, b); }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return {argred_shuffle_xor(total.sum - total.excess, mask), 0};
  }
  static ARGRED_FN Total simd(Total total) {
    return {argred_simd_sum(total.sum - total.excess), 0};
  }
  static ARGRED_FN float result(Total total) { return total.sum - total.excess; }
};

// Every lane gets the combination of all 32 totals.
template <typename Monoid>
ARGRED_FN typename Monoid::Total argred_simd_combine(typename Monoid::Total total) {
  ARGRED_UNROLL
  for (uint32_t mask = 1; mask < 32; mask *= 2) {
    total = Monoid::combine(total, Monoid::shuffled(total, mask));
  }
  return total;
}

// A product as fraction * 2^exponent, so that no partial product overflows.
struct ArgredFloatProduct {
  struct Total {
    float fraction;  // from 1 up to 2 in size, or else zero, infinite or NaN
    int64_t exponent;
  };
  // By integer steps, since Apple GPUs flush subnormals.
  static ARGRED_FN Total normalised(float number, int64_t exponent) {
    const uint32_t bits = argred_bits_of_float(number), size = bits & 0x7fffffffu;
    if (size == 0 || size >= 0x7f800000u) return {number, exponent};
    const uint32_t shift = size < 0x800000u ? 24 - argred_bit_length(size) : 0u;
    const uint32_t normal = size << shift;
    return {argred_float_from_bits((bits ^ size) | 0x3f800000u | (normal & 0x7fffffu)),
            exponent + (int(normal >> 23) - int(shift) - 127)};
  }
  static ARGRED_FN float power_of_two(int exponent) {
    return argred_float_from_bits(uint32_t(exponent + 127) << 23);
  }

  static ARGRED_FN Total identity() { return {1, 0}; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) {
    return normalised(argred_number(bits), 0);
  }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    // So few fractions cannot overflow, and the next `combine` normalises their product.
    Total total = identity();
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const Total factor = of(argred_element(pack, place));
      total = Total{total.fraction * factor.fraction, total.exponent + factor.exponent};
    }
    return total;
  }
  static ARGRED_FN Total combine(Total a, Total b) {
    return normalised(a.fraction * b.fraction, a.exponent + b.exponent);
  }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return {argred_shuffle_xor(total.fraction, mask),
            int64_t(argred_shuffle_xor(uint64_t(total.exponent), mask))};
  }
  static ARGRED_FN Total simd(Total total) {
    return argred_simd_combine<ArgredFloatProduct>(total);
  }
  static ARGRED_FN float result(Total total) {
    const int exponent = total.exponent < -200  ? -200
                         : total.exponent > 200 ? 200
                                                : int(total.exponent);
    return total.fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
  }
};

// Integers wrap, as in MLX.
template <bool PRODUCT>
struct ArgredIntegers {
  typedef ArgredElements::Word Total;
  static ARGRED_FN Total identity() { return PRODUCT ? 1 : 0; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return Total(argred_integer(bits)); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    return argred_reduce_pack<ArgredIntegers>(pack);
  }
  static ARGRED_FN Total combine(Total a, Total b) { return PRODUCT ? a * b : a + b; }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return argred_shuffle_xor(total, mask);
  }
  static ARGRED_FN Total simd(Total total) {
    return PRODUCT ? argred_simd_product(total) : argred_simd_sum(total);
  }
  static ARGRED_FN Total result(Total total) { return total; }
};

// An exact sum of integers in 128 bits, for their mean.
struct ArgredWideSum {
  struct Total {
    uint64_t low;
    uint64_t high;
  };
  static ARGRED_FN Total widened(int64_t number) {
    return {uint64_t(number), ARGRED_KIND == ARGRED_SIGNED && number < 0 ? ~uint64_t(0) : 0};
  }

  static ARGRED_FN Total identity() { return {0, 0}; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return widened(argred_integer(bits)); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    if (sizeof(ArgredElements::Bits) == 8) return argred_reduce_pack<ArgredWideSum>(pack);
    if (sizeof(ArgredElements::Bits) < 4) {
      return widened(int32_t(ArgredIntegers<false>::of_pack(pack)));
    }
    int64_t sum = 0;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      sum += argred_integer(argred_element(pack, place));
    }
    return widened(sum);
  }
  static ARGRED_FN Total combine(Total a, Total b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low ? 1 : 0)};
  }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return {argred_shuffle_xor(total.low, mask), argred_shuffle_xor(total.high, mask)};
  }
  static ARGRED_FN Total simd(Total total) { return argred_simd_combine<ArgredWideSum>(total); }
  static ARGRED_FN float result(Total total) {
    const bool negative = total.high >> 63 != 0;
    if (negative) total = combine(Total{~total.low, ~total.high}, Total{1, 0});
    const float size = float(total.high) * 18446744073709551616.0f + float(total.low);
    return negative ? -size : size;
  }
};

// The greatest of the unsigned keys that `Keys` gives the elements.
template <typename Keys>
struct ArgredGreatest {
  typedef ArgredElements::Word Total;
  static ARGRED_FN Total identity() { return 0; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return Keys::key(bits); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) { return Keys::best_key(pack); }
  static ARGRED_FN Total combine(Total a, Total b) { return max(a, b); }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return argred_shuffle_xor(total, mask);
  }
  static ARGRED_FN Total simd(Total total) { return argred_simd_max(total); }
  static ARGRED_FN ArgredElements::Bits result(Total total) { return Keys::with_key(total); }
};

// A float's magnitude orders as an integer, with NaN on top.
struct ArgredMagnitudes {
  typedef ArgredElements::Bits Bits;
  static ARGRED_FN ArgredElements::Word key(Bits bits) {
    if (ARGRED_KIND == ARGRED_FLOAT) return bits & (Bits(~Bits(0)) >> 1);
    return ARGRED_KIND == ARGRED_SIGNED && argred_integer(bits) < 0 ? Bits(Bits(0) - bits) : bits;
  }
  static ARGRED_FN ArgredElements::Word best_key(ArgredElements::Pack pack) {
    return argred_reduce_pack<ArgredGreatest<ArgredMagnitudes>>(pack);
  }
  static ARGRED_FN Bits with_key(ArgredElements::Word key) { return Bits(key); }
};

// `any` looks for an element that is not zero, and `all` for one that is.
template <bool ALL>
struct ArgredWitnesses {
  static ARGRED_FN ArgredElements::Word key(ArgredElements::Bits bits) {
    return (ArgredMagnitudes::key(bits) == 0) == ALL ? 1 : 0;
  }
  // Tests every element of a word at once: adding all ones below an element's top bit carries into
  // that bit unless those bits are zero.
  static ARGRED_FN ArgredElements::Word best_key(ArgredElements::Pack pack) {
    if (sizeof(ArgredElements::Bits) == 8)
      return argred_reduce_pack<ArgredGreatest<ArgredWitnesses>>(pack);
    const uint32_t tops = sizeof(ArgredElements::Bits) == 1   ? 0x80808080u
                          : sizeof(ArgredElements::Bits) == 2 ? 0x80008000u
                                                              : 0x80000000u;
    uint32_t found = 0;
    ARGRED_UNROLL
    for (int i = 0; i < 4; i++) {
      const uint32_t word = pack.words[i];
      const uint32_t set = ((word & ~tops) + ~tops) | (ARGRED_KIND == ARGRED_FLOAT ? 0u : word);
      found |= ALL ? ~set : set;
    }
    return (found & tops) != 0 ? 1 : 0;
  }
  static ARGRED_FN ArgredElements::Bits with_key(ArgredElements::Word found) {
    return (found != 0) != ALL ? 1 : 0;
  }
};

// The sum of exp(x - peak). The peak stays finite, so that infinities give no NaN.
struct ArgredExponentials {
  float peak;
  ArgredCompensated mass;
};

struct ArgredLogSumExp {
  typedef ArgredExponentials Total;
  static ARGRED_FN float finite(float number) {
    return argred_lesser(argred_greater(number, -ARGRED_FLOAT_MAX), ARGRED_FLOAT_MAX);
  }
  static ARGRED_FN float share(float number, float peak) {
    return argred_fast_exp2((number - peak) * ARGRED_LOG2_E);
  }
  static ARGRED_FN ArgredCompensated mass_under(Total total, float peak) {
    const float scale = share(total.peak, peak);
    return {total.mass.sum * scale, total.mass.excess * scale};
  }

  static ARGRED_FN Total identity() { return {-ARGRED_FLOAT_MAX, {0, 0}}; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) {
    const float number = argred_number(bits);
    // The exponential of a finite number less itself is 1.
    return {finite(number), {argred_is_finite(number) ? 1.0f : number < 0 ? 0.0f : number, 0}};
  }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    float peak = -ARGRED_FLOAT_MAX, sum = 0;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++)
      peak = argred_greater(peak, argred_number(argred_element(pack, place)));
    peak = finite(peak);
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++)
      sum += share(argred_number(argred_element(pack, place)), peak);
    return {peak, {sum, 0}};
  }
  static ARGRED_FN Total combine(Total a, Total b) {
    const float peak = argred_greater(a.peak, b.peak);
    return {peak, argred_add(mass_under(a, peak), mass_under(b, peak))};
  }
  static ARGRED_FN Total shuffled(Total total, uint32_t mask) {
    return {argred_shuffle_xor(total.peak, mask), ArgredFloatSum::shuffled(total.mass, mask)};
  }
  static ARGRED_FN Total simd(Total total) {
    const float peak = argred_simd_max(total.peak);
    return {peak, ArgredFloatSum::simd(mass_under(total, peak))};
  }
  static ARGRED_FN float result(Total total) {
    return total.peak + argred_log(ArgredFloatSum::result(total.mass));
  }
};
