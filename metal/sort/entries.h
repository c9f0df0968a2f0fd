// Top-k ranks entries: an element's key, and then its index. No two entries of a row are equal, so
// selecting and sorting never meet a tie.
#pragma once

#include "../common/elements.h"
#include "../common/layout.h"
#include "settings.h"

typedef ArgredElements::Word ArgredWord;

struct alignas(2 * sizeof(ArgredWord)) ArgredEntry {
  ArgredWord tie;  // greater wins: the index if later ties win, and length - 1 - index if not
  ArgredWord key;
};

// What is sought in one row.
struct ArgredTopK {
  uint32_t k;
  uint32_t length;
  bool ties_last;
  bool has_tiles;
  uint32_t tile_bits;
};

// A row that is shorter than the k asked for gives all that it has.
ARGRED_FN ArgredTopK argred_top_k(const ARGRED_CONSTANT ArgredTopKSettings* settings,
                                  uint32_t length) {
  return {min(uint32_t(settings->k), length), length, settings->ties_last != 0,
          settings->has_tiles != 0, uint32_t(settings->tile_bits)};
}

// Room for k entries and some more. An exact threshold would take more passes to find.
ARGRED_FN uint32_t argred_with_slack(uint32_t k) { return k + k / 2 + 16; }

ARGRED_FN uint32_t argred_bit_length(uint64_t value) {
  const uint32_t high = uint32_t(value >> 32);
  return high > 0 ? 32 + argred_bit_length(high) : argred_bit_length(uint32_t(value));
}

// From an index to a tie, and back.
ARGRED_FN uint32_t argred_mirror(uint32_t index, uint32_t length, bool ties_last) {
  return ties_last ? index : length - 1 - index;
}

ARGRED_FN bool argred_better(ArgredEntry a, ArgredEntry b) {
  if (sizeof(ArgredWord) == 8) return a.key > b.key || (a.key == b.key && a.tie > b.tie);
  return argred_join(uint32_t(a.key), uint32_t(a.tie)) >
         argred_join(uint32_t(b.key), uint32_t(b.tie));
}

ARGRED_FN ArgredEntry argred_choose(bool first, ArgredEntry a, ArgredEntry b) {
  return {first ? a.tie : b.tie, first ? a.key : b.key};
}
