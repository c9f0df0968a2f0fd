// The arithmetic of each reduction without indices, for fold.h.
//
// `of` and `of_pack` make a Total of one element and of a pack, and `combine` joins two. The result
// is a float to convert to the output's type, or else the very bits to store.
#pragma once

#include "numbers.h"
#include "simdgroup.h"

// A pack as its elements in turn.
template <typename Monoid>
ARGRED_FN typename Monoid::Total argred_fold_pack(ArgredElements::Pack pack) {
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
  const float term = b.sum - (a.excess + b.excess);
  const float sum = a.sum + term;
  // An infinite sum has no error, and would turn it into NaN.
  return {sum, argred_is_finite(sum) ? (sum - a.sum) - term : 0.0f};
}

ARGRED_FN ArgredCompensated argred_shuffle_xor(ArgredCompensated total, uint32_t mask) {
  return {argred_shuffle_xor(total.sum - total.excess, mask), 0};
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
  static ARGRED_FN Total simd(Total total) {
    return {argred_simd_sum(total.sum - total.excess), 0};
  }
  static ARGRED_FN float result(Total total) { return total.sum - total.excess; }
};

struct ArgredFloatProduct {
  typedef float Total;
  static ARGRED_FN Total identity() { return 1; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return argred_number(bits); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    return argred_fold_pack<ArgredFloatProduct>(pack);
  }
  static ARGRED_FN Total combine(Total a, Total b) { return a * b; }
  static ARGRED_FN Total simd(Total total) { return argred_simd_product(total); }
  static ARGRED_FN float result(Total total) { return total; }
};

// Integers wrap, as in MLX.
template <bool PRODUCT>
struct ArgredIntegers {
  typedef ArgredElements::Word Total;
  static ARGRED_FN Total identity() { return PRODUCT ? 1 : 0; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return Total(argred_integer(bits)); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) {
    return argred_fold_pack<ArgredIntegers>(pack);
  }
  static ARGRED_FN Total combine(Total a, Total b) { return PRODUCT ? a * b : a + b; }
  static ARGRED_FN Total simd(Total total) {
    return PRODUCT ? argred_simd_product(total) : argred_simd_sum(total);
  }
  static ARGRED_FN Total result(Total total) { return total; }
};

// The greatest of the unsigned keys that `Keys` gives the elements.
template <typename Keys>
struct ArgredGreatest {
  typedef ArgredElements::Word Total;
  static ARGRED_FN Total identity() { return 0; }
  static ARGRED_FN Total of(ArgredElements::Bits bits) { return Keys::key(bits); }
  static ARGRED_FN Total of_pack(ArgredElements::Pack pack) { return Keys::best_key(pack); }
  static ARGRED_FN Total combine(Total a, Total b) { return max(a, b); }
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
    return argred_fold_pack<ArgredGreatest<ArgredMagnitudes>>(pack);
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
      return argred_fold_pack<ArgredGreatest<ArgredWitnesses>>(pack);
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

ARGRED_FN ArgredExponentials argred_shuffle_xor(ArgredExponentials total, uint32_t mask) {
  return {argred_shuffle_xor(total.peak, mask), argred_shuffle_xor(total.mass, mask)};
}

struct ArgredLogSumExp {
  typedef ArgredExponentials Total;
  static ARGRED_FN float finite(float number) {
    return fmin(fmax(number, -ARGRED_FLOAT_MAX), ARGRED_FLOAT_MAX);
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
      peak = fmax(peak, argred_number(argred_element(pack, place)));
    peak = finite(peak);
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++)
      sum += share(argred_number(argred_element(pack, place)), peak);
    return {peak, {sum, 0}};
  }
  static ARGRED_FN Total combine(Total a, Total b) {
    const float peak = fmax(a.peak, b.peak);
    return {peak, argred_add(mass_under(a, peak), mass_under(b, peak))};
  }
  static ARGRED_FN Total simd(Total total) {
    const float peak = argred_simd_max(total.peak);
    return {peak, ArgredFloatSum::simd(mass_under(total, peak))};
  }
  static ARGRED_FN float result(Total total) {
    return total.peak + argred_log(ArgredFloatSum::result(total.mass));
  }
};
