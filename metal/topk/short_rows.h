// Top-k of a row that fits in the registers of a simdgroup, or of part of one. Each lane sorts its
// ARGRED_ITEMS entries, and then the lanes give up their best, one result at a time.
#pragma once

#include "../common/teams.h"
#include "../sort/thread_sort.h"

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

template <typename Pointer>
ARGRED_FN ArgredItems argred_load_items(Pointer row, ArgredReduced axes, ArgredTopK top,
                                        ArgredTeam team) {
  ArgredElements::Bits elements[ARGRED_ITEMS];
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    elements[i] = row[argred_offset(axes, min(i * team.lanes + team.lane, top.length - 1))];
  }
  ArgredItems items;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    const uint32_t index = i * team.lanes + team.lane;
    const uint32_t tie = argred_mirror(index, top.length, top.ties_last);
    const ArgredEntry entry = argred_short_entry(ArgredElements::key(elements[i]), tie);
    const bool real = index < top.length;
    items.entries[i] =
        ArgredEntry{real ? entry.tie : ArgredWord(0), real ? entry.key : ArgredWord(0)};
  }
  return items;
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

ARGRED_FN ArgredItems argred_drop_first(ArgredItems items) {
  ARGRED_UNROLL
  for (int i = 0; i + 1 < ARGRED_ITEMS; i++) items.entries[i] = items.entries[i + 1];
  items.entries[ARGRED_ITEMS - 1] = ArgredEntry{0, 0};
  return items;
}
