// Top-k ranks entries: an element's key, and then its index. No two entries of a row are equal, so
// selecting and sorting never meet a tie.
//
// Every top-k kernel takes an input `settings`, whose strides carry its run-time numbers.
#pragma once

#include "elements.h"
#include "layout.h"

typedef ArgredElements::Word ArgredWord;

struct alignas(2 * sizeof(ArgredWord)) ArgredEntry {
  ArgredWord tie;  // the index, or its mirror image where the lower index wins
  ArgredWord key;
};

struct ArgredSettings {
  uint32_t k;
  uint32_t length;
  bool ties_last;
  uint32_t bits;   // the size of a tile or of a run is 2^bits
  uint32_t flags;  // each kernel has its own
};

ARGRED_FN ArgredSettings argred_settings(const ARGRED_CONSTANT int64_t* numbers,
                                         ArgredReduced reduced) {
  return {uint32_t(numbers[0]), argred_count<uint32_t>(reduced), numbers[1] != 0,
          uint32_t(numbers[2]), uint32_t(numbers[3])};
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

// Writes one result. Values are read again, because a key drops NaN's payload and zero's sign.
template <typename Pointer>
ARGRED_FN void argred_store_choice(uint32_t index, uint64_t output, Pointer, ArgredReduced,
                                   ARGRED_DEVICE uint32_t* indices) {
  indices[output] = index;
}

template <typename Pointer, typename Value>
ARGRED_FN void argred_store_choice(uint32_t index, uint64_t output, Pointer row, ArgredReduced axes,
                                   ARGRED_DEVICE uint32_t* indices, ARGRED_DEVICE Value* values) {
  indices[output] = index;
  ((ARGRED_DEVICE ArgredElements::Bits*)values)[output] = row[argred_offset(axes, index)];
}
