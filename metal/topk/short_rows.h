// Top-k of a row that fits in the registers of a simdgroup, or of part of one. Each lane sorts its
// ARGRED_ITEMS entries, and then the lanes give up their best, one result at a time.
#pragma once

#include "../sort/thread_sort.h"
#include "held_keys.h"
#include "team_entries.h"

// The entry of element `index`, or one that loses to all others if that is not `real`.
ARGRED_FN ArgredEntry argred_item(ArgredWord key, uint32_t index, bool real, ArgredTopK top) {
  const ArgredEntry entry =
      argred_short_entry(key, argred_mirror(index, top.length, top.ties_last));
  return argred_choose(real, entry, {0, 0});
}

template <typename Pointer>
ARGRED_FN ArgredItems argred_load_items(Pointer row, ArgredReduced axes, ArgredTopK top,
                                        ArgredTeam team) {
  const ArgredHeldKeys keys = argred_load_keys(row, axes, top.length, team.lane, team.lanes);
  ArgredItems items;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    const uint32_t index = i * team.lanes + team.lane;
    items.entries[i] = argred_item(keys.at[i], index, index < top.length, top);
  }
  return items;
}

ARGRED_FN ArgredItems argred_drop_first(ArgredItems items) {
  ARGRED_UNROLL
  for (int i = 0; i + 1 < ARGRED_ITEMS; i++) items.entries[i] = items.entries[i + 1];
  items.entries[ARGRED_ITEMS - 1] = ArgredEntry{0, 0};
  return items;
}

// What is left of a lane's sorted items, and the index of the result that it was handed.
struct ArgredTaken {
  ArgredItems items;
  uint32_t index;
};

// Takes the team's next best `results`, at most one a lane, so that it can write them together.
// The whole simdgroup must call this together.
ARGRED_FN ArgredTaken argred_take_best(ArgredItems items, uint32_t results, ArgredTopK top,
                                       ArgredTeam team) {
  uint32_t tie = 0;
  ARGRED_NO_UNROLL
  for (uint32_t place = 0; place < results; place++) {
    const uint32_t best = argred_short_tie(argred_team_best(items.entries[0], team.lanes));
    if (argred_short_tie(items.entries[0]) == best) items = argred_drop_first(items);
    if (place == team.lane) tie = best;
  }
  return {items, argred_mirror(tie, top.length, top.ties_last)};
}
