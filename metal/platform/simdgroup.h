// Reductions over the 32 lanes of a simdgroup, beyond those in the preludes. All lanes must call
// one together, and every lane gets the result. mlx_argred.kernel_header() hands these to users.
#pragma once

#include "../common/order.h"

ARGRED_FN uint64_t argred_join(uint32_t high, uint32_t low) { return uint64_t(high) << 32 | low; }

ARGRED_FN uint64_t argred_shuffle_xor(uint64_t value, uint32_t mask) {
  const uint32_t high = argred_shuffle_xor(uint32_t(value >> 32), mask);
  return argred_join(high, argred_shuffle_xor(uint32_t(value), mask));
}

ARGRED_FN float argred_shuffle_xor(float value, uint32_t mask) {
  return argred_float_from_bits(argred_shuffle_xor(argred_bits_of_float(value), mask));
}

// In three limbs, each with room for the carries of 32 lanes.
ARGRED_FN uint64_t argred_simd_sum(uint64_t value) {
  const uint64_t low = argred_simd_sum(uint32_t(value) & 0x3fffffu);
  const uint64_t middle = argred_simd_sum(uint32_t(value >> 22) & 0x3fffffu);
  return low + (middle << 22) + (uint64_t(argred_simd_sum(uint32_t(value >> 44))) << 44);
}

ARGRED_FN int32_t argred_simd_sum(int32_t value) {
  return int32_t(argred_simd_sum(uint32_t(value)));
}

template <typename Number>
ARGRED_FN Number argred_simd_product(Number value) {
  ARGRED_UNROLL
  for (uint32_t mask = 1; mask < 32; mask *= 2) value *= argred_shuffle_xor(value, mask);
  return value;
}

ARGRED_FN int32_t argred_simd_product(int32_t value) {
  return int32_t(argred_simd_product(uint32_t(value)));
}

ARGRED_FN uint64_t argred_simd_max(uint64_t value) {
  const uint32_t high = argred_simd_max(uint32_t(value >> 32));
  return argred_join(high, argred_simd_max(uint32_t(value >> 32) == high ? uint32_t(value) : 0u));
}

// The lowest `index` among the lanes whose `key` is `best`.
template <typename Key>
ARGRED_FN uint32_t argred_simd_first(Key key, Key best, uint32_t index) {
  return argred_simd_min(key == best ? index : ~0u);
}

ARGRED_FN uint32_t argred_key_of(float value, bool largest) {
  return argred_key(argred_order<uint32_t>(ARGRED_FLOAT, 32, 8, largest, false),
                    argred_bits_of_float(value));
}

ARGRED_FN uint32_t argred_key_of(int32_t value, bool largest) {
  return argred_key(argred_order<uint32_t>(ARGRED_SIGNED, 32, 0, largest, false), uint32_t(value));
}

ARGRED_FN uint32_t argred_key_of(uint32_t value, bool largest) { return largest ? value : ~value; }

// The `index` that comes with the best `value`. NaN wins, and ties go to the lowest index.
template <typename Number>
ARGRED_FN uint32_t argred_simd_argmax(Number value, uint32_t index) {
  const uint32_t key = argred_key_of(value, true);
  return argred_simd_first(key, argred_simd_max(key), index);
}

template <typename Number>
ARGRED_FN uint32_t argred_simd_argmin(Number value, uint32_t index) {
  const uint32_t key = argred_key_of(value, false);
  return argred_simd_first(key, argred_simd_max(key), index);
}

// The hardware's float maximum drops NaN, and Apple's flushes subnormals.
ARGRED_FN float argred_simd_best(float value, bool largest) {
  const uint32_t key = argred_key_of(value, largest);
  const bool wins = key == argred_simd_max(key);
  return argred_float_from_bits(argred_simd_min(wins ? argred_bits_of_float(value) : ~0u));
}

ARGRED_FN float argred_simd_max(float value) { return argred_simd_best(value, true); }

ARGRED_FN float argred_simd_min(float value) { return argred_simd_best(value, false); }

ARGRED_FN int32_t argred_simd_max(int32_t value) {
  return int32_t(argred_simd_max(uint32_t(value) ^ 0x80000000u) ^ 0x80000000u);
}

ARGRED_FN int32_t argred_simd_min(int32_t value) { return ~argred_simd_max(~value); }
