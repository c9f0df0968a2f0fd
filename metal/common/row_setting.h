// A setting is the 32 bits of one number, or negative where it has an array with a value a row.
#pragma once

template <typename Pointer, typename Count>
ARGRED_FN uint32_t argred_setting(int64_t bits, Pointer array, Count row) {
  return bits < 0 ? argred_cast<uint32_t>(array)[row] : uint32_t(bits);
}
