// Elements as float32 numbers, for the ops that do arithmetic.
#pragma once

#include "elements.h"
#include "halves.h"
#include "log2_e.h"

#define ARGRED_FLOAT_MAX 3.40282347e38f
#define ARGRED_MINUS_INFINITY argred_float_from_bits(0xff800000u)
#define ARGRED_NAN argred_float_from_bits(0x7fc00000u)

// The element as an int64, where it is an integer.
ARGRED_FN int64_t argred_integer(ArgredElements::Bits bits) {
  const ArgredElements::Bits sign = ArgredElements::narrow(~(~ArgredElements::Word(0) >> 1));
  return int64_t(ARGRED_KIND == ARGRED_SIGNED ? uint64_t(bits ^ sign) - sign : uint64_t(bits));
}

ARGRED_FN float argred_number(ArgredElements::Bits bits) {
  if (ARGRED_KIND == ARGRED_UNSIGNED) return float(bits);
  if (ARGRED_KIND == ARGRED_SIGNED) return float(argred_integer(bits));
  if (ARGRED_EXPONENT == 5) return argred_half_from_bits(uint16_t(bits));
  return argred_float_from_bits(uint32_t(ArgredElements::widen(bits)));
}

// The bits of `number`, rounded to the input's half type.
ARGRED_FN uint16_t argred_rounded_bits(float number) {
  return argred_narrow_to_half(number, ARGRED_EXPONENT == 5 ? ARGRED_FLOAT16 : ARGRED_BFLOAT16);
}

ARGRED_FN bool argred_is_finite(float number) {
  return (argred_bits_of_float(number) & 0x7f800000u) != 0x7f800000u;
}
