// Packs: neighbouring elements that one wide load fetches.
#pragma once

#include "../platform/simdgroup.h"

// How many elements lie before the next address that is aligned for a pack of N.
template <int N, typename Pointer>
ARGRED_FN uint32_t argred_until_aligned(Pointer pointer) {
  return (0u - uint32_t((uint64_t)argred_cast<uint8_t>(pointer)) / uint32_t(sizeof(pointer[0]))) %
         N;
}

// N neighbouring elements, of at most 16 bytes together.
template <typename Bits, int N>
struct ArgredPack {
  uint32_t words[4];
};

template <typename Bits, int N>
ARGRED_FN Bits argred_element(ArgredPack<Bits, N> pack, int position) {
  const int byte = position * int(sizeof(Bits));
  if (sizeof(Bits) == 8) return Bits(argred_join(pack.words[byte / 4 | 1], pack.words[byte / 4]));
  return Bits(pack.words[byte / 4] >> (byte % 4 * 8));
}

// As argred_element, for a position that is only known at run time.
template <typename Bits, int N>
ARGRED_FN Bits argred_element_at(ArgredPack<Bits, N> pack, uint32_t position) {
  const uint32_t byte = position * uint32_t(sizeof(Bits));
  const uint32_t low = byte < 8 ? pack.words[0] : pack.words[2];
  const uint32_t high = byte < 8 ? pack.words[1] : pack.words[3];
  return Bits(argred_join(high, low) >> (byte % 8 * 8));
}

// `pack` with `bits` at a position that was zero.
template <typename Bits, int N>
ARGRED_FN ArgredPack<Bits, N> argred_with_element(ArgredPack<Bits, N> pack, int position,
                                                  uint64_t bits) {
  const int byte = position * int(sizeof(Bits));
  pack.words[byte / 4] |= uint32_t(bits) << (byte % 4 * 8);
  if (sizeof(Bits) == 8) pack.words[byte / 4 | 1] = uint32_t(bits >> 32);
  return pack;
}

// One load of an aligned pack of 4, 8 or 16 bytes. ONCE says that no one will read it again.
template <typename Bits, int N, bool ONCE, typename Pointer>
ARGRED_FN ArgredPack<Bits, N> argred_load(Pointer first) {
  if (N * sizeof(Bits) == 16) {
    const uint4 words = argred_read<ONCE>(argred_cast<uint4>(first));
    return {{words.x, words.y, words.z, words.w}};
  }
  if (N * sizeof(Bits) == 8) {
    const uint2 words = argred_read<ONCE>(argred_cast<uint2>(first));
    return {{words.x, words.y, 0, 0}};
  }
  return {{*argred_cast<uint32_t>(first), 0, 0, 0}};
}
