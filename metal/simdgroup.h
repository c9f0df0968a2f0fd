// The preludes' steps for 64-bit values. All 32 lanes must call a simdgroup step together.

ARGRED_FN uint64_t argred_join(uint32_t high, uint32_t low) { return uint64_t(high) << 32 | low; }

ARGRED_FN uint64_t argred_shuffle_xor(uint64_t value, uint32_t mask) {
  const uint32_t high = argred_shuffle_xor(uint32_t(value >> 32), mask);
  return argred_join(high, argred_shuffle_xor(uint32_t(value), mask));
}

ARGRED_FN uint64_t argred_simd_max(uint64_t value) {
  const uint32_t high = argred_simd_max(uint32_t(value >> 32));
  return argred_join(high, argred_simd_max(uint32_t(value >> 32) == high ? uint32_t(value) : 0u));
}

// In three limbs, each with room for the carries of 32 lanes.
ARGRED_FN uint64_t argred_simd_sum(uint64_t value) {
  const uint64_t low = argred_simd_sum(uint32_t(value) & 0x3fffffu);
  const uint64_t middle = argred_simd_sum(uint32_t(value >> 22) & 0x3fffffu);
  return low + (middle << 22) + (uint64_t(argred_simd_sum(uint32_t(value >> 44))) << 44);
}

ARGRED_FN uint32_t argred_bit_length(uint64_t value) {
  const uint32_t high = uint32_t(value >> 32);
  return high > 0 ? 32 + argred_bit_length(high) : argred_bit_length(uint32_t(value));
}
