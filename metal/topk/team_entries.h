// Entries that the lanes of a team pass among themselves. Their row has under 2^16 elements.
#pragma once

#include "../common/teams.h"
#include "../sort/entries.h"

// A narrow key has room for the tie in its low bits, which halves the work on each entry. Ties
// count from 1 here, so that an entry of zeros loses to every real one.
ARGRED_FN bool argred_tie_is_folded() { return ArgredElements::padding() > 0; }

ARGRED_FN ArgredEntry argred_short_entry(ArgredWord key, uint32_t tie) {
  if (argred_tie_is_folded()) return {0, key | (tie + 1)};
  return {tie + 1, key};
}

ARGRED_FN uint32_t argred_short_tie(ArgredEntry entry) {
  return uint32_t(argred_tie_is_folded() ? entry.key & 0xffff : entry.tie) - 1;
}

// Every lane gets the best entry of its team. The whole simdgroup must call this together.
ARGRED_FN ArgredEntry argred_team_best(ArgredEntry mine, uint32_t lanes) {
  if (lanes == ARGRED_SIMD_SIZE) {
    const ArgredWord key = argred_simd_max(mine.key);
    if (argred_tie_is_folded()) return {0, key};
    return {argred_simd_max(mine.key == key ? uint32_t(mine.tie) : 0u), key};
  }
  ARGRED_NO_UNROLL
  for (uint32_t mask = 1; mask < lanes; mask *= 2) {
    ArgredEntry other = {0, argred_shuffle_xor(mine.key, mask)};
    if (!argred_tie_is_folded()) other.tie = argred_shuffle_xor(uint32_t(mine.tie), mask);
    if (argred_better(other, mine)) mine = other;
  }
  return mine;
}
