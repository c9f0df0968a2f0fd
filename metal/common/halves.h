// The three float formats, each named by the bits of its fraction.
#pragma once

#define ARGRED_BFLOAT16 7
#define ARGRED_FLOAT16 10
#define ARGRED_FLOAT32 23

ARGRED_FN float argred_widen_half(uint16_t bits, int format) {
  if (format == ARGRED_FLOAT16) return argred_half_from_bits(bits);
  return argred_float_from_bits(uint32_t(bits) << 16);
}

// The bits of `number`, rounded to a half type.
ARGRED_FN uint16_t argred_narrow_to_half(float number, int format) {
  if (format == ARGRED_FLOAT16) return argred_bits_of_half(number);
  const uint32_t bits = argred_bits_of_float(number);
  if ((bits & 0x7fffffffu) > 0x7f800000u) return 0x7fc0;
  return uint16_t((bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
}

ARGRED_FN float argred_rounded(float number, int format) {
  if (format == ARGRED_FLOAT32) return number;
  return argred_widen_half(argred_narrow_to_half(number, format), format);
}

template <typename Pointer>
ARGRED_FN float argred_read_float(Pointer input, int64_t offset, int format) {
  if (format == ARGRED_FLOAT32) return argred_cast<float>(input)[offset];
  return argred_widen_half(argred_cast<uint16_t>(input)[offset], format);
}

template <typename Float>
ARGRED_FN void argred_write_float(ARGRED_DEVICE Float* output, uint64_t offset, float number,
                                  int format) {
  if (format == ARGRED_FLOAT32) {
    ((ARGRED_DEVICE float*)output)[offset] = number;
  } else {
    ((ARGRED_DEVICE uint16_t*)output)[offset] = argred_narrow_to_half(number, format);
  }
}
