// A row that fits in the registers of some threads, at ARGRED_ITEMS elements each.
#pragma once

#include "../sort/entries.h"

struct ArgredHeldKeys {
  ArgredWord at[ARGRED_ITEMS];
};

// The keys of elements me, me + threads and so on. Places past the row's end repeat its first
// element, so that no load depends on a branch and the range of keys stays as it is.
template <typename Pointer>
ARGRED_FN ArgredHeldKeys argred_load_keys(Pointer start, ArgredReduced axes, uint32_t length,
                                          uint32_t me, uint32_t threads) {
  ArgredElements::Bits elements[ARGRED_ITEMS];
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    const uint32_t index = i * threads + me;
    elements[i] = start[argred_offset(axes, index < length ? index : 0u)];
  }
  ArgredHeldKeys keys;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) keys.at[i] = ArgredElements::key(elements[i]);
  return keys;
}
