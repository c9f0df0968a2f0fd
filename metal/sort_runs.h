// Sorting more entries than a threadgroup holds: one launch sorts runs, and later ones merge them.

#include "merge_sort.h"

// Runs that one launch merges. More would mean fewer launches, but more searches for each entry.
#define ARGRED_FAN_IN 4u

// The flags of a launch.
#define ARGRED_SELECTED 1u  // the entries come from select.metal, and are not the whole row
#define ARGRED_MERGES 2u
#define ARGRED_LAST 4u

// Where the entry at `place` goes when its run of 2^run_bits merges with its neighbours.
template <typename Entries>
ARGRED_FN uint32_t argred_merged_place(Entries entries, uint32_t total, uint32_t place,
                                       uint32_t run_bits) {
  const ArgredEntry entry = entries[place];
  const uint32_t run = 1u << run_bits, own = place >> run_bits;
  const uint32_t first = own & ~(ARGRED_FAN_IN - 1);
  uint32_t ahead[ARGRED_FAN_IN] = {};
  // The binary searches of all the runs advance together, so that their loads overlap.
  ARGRED_NO_UNROLL
  for (uint32_t step = run; step > 0; step /= 2) {
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_FAN_IN; i++) {
      const uint32_t probe = ((first + i) << run_bits) + ahead[i] + step - 1;
      if (first + i == own || ahead[i] + step > run || probe >= total) continue;
      // Entries of padding are equal, and keep their order.
      const ArgredEntry other = entries[probe];
      if (first + i < own ? !argred_better(entry, other) : argred_better(other, entry))
        ahead[i] += step;
    }
  }
  uint32_t merged = (first << run_bits) + (place & (run - 1));
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_FAN_IN; i++) merged += ahead[i];
  return merged;
}

// A launch that has no values to write gets an output of one element, which it must still fill.
ARGRED_FN void argred_no_values(ARGRED_DEVICE uint32_t*) {}

template <typename Value>
ARGRED_FN void argred_no_values(ARGRED_DEVICE uint32_t*, ARGRED_DEVICE Value* values) {
  *(ARGRED_DEVICE ArgredElements::Bits*)values = 0;
}
