// Sorts few entries in threadgroup memory.
#pragma once

#include "../common/teams.h"
#include "entries.h"

ARGRED_FN bool argred_are_few(uint32_t count) {
  return count <= min(uint32_t(ARGRED_THREADS / 4), 128u);
}

// Each one's place is the number of better ones, which several lanes count together.
ARGRED_FN void argred_sort_by_counting(ARGRED_THREADGROUP ArgredEntry* entries, uint32_t count,
                                       uint32_t me) {
  const uint32_t spare_bits = argred_trailing_zeros(ARGRED_THREADS) - argred_bit_length(count - 1);
  const uint32_t lane_bits = min(spare_bits, 3u);
  const uint32_t lanes = 1u << lane_bits, place = me >> lane_bits;
  const ArgredEntry mine = entries[min(place, count - 1)];
  uint32_t better = 0;
  if (place < count) {
    ARGRED_NO_UNROLL
    for (uint32_t other = me & (lanes - 1); other < count; other += lanes) {
      better += argred_better(entries[other], mine) ? 1u : 0u;
    }
  }
  better = argred_team_sum(better, argred_team(lanes, me));
  argred_barrier();
  if (place < count && (me & (lanes - 1)) == 0) entries[better] = mine;
  argred_barrier();
}
