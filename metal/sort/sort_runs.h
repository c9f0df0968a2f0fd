// Sorting more entries than a threadgroup holds: one launch sorts runs, and later ones merge pairs.
#pragma once

#include "merge_sort.h"

// A launch that has no values to write gets an output of one element, which it must still fill.
ARGRED_FN void argred_no_values(ARGRED_DEVICE uint32_t*) {}

template <typename Value>
ARGRED_FN void argred_no_values(ARGRED_DEVICE uint32_t*, ARGRED_DEVICE Value* values) {
  *(ARGRED_DEVICE ArgredElements::Bits*)values = 0;
}
