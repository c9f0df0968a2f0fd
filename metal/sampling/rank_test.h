// The exact test of a large top_k, which needs no selection. The whole threadgroup must make it
// together.
#pragma once

#include "candidates.h"

// Counts the tokens that beat the one at `index`.
struct ArgredRivalCounter {
  ArgredAbove above;    // its logit
  ArgredAbove reaches;  // the next lower logit
  uint32_t index;
  uint32_t length;  // of the row
  uint32_t count;

  ARGRED_FN void take(ArgredRowPack item) ARGRED_THREAD {
    const uint32_t end = item.first + ARGRED_PACK_LENGTH;
    const bool before = end <= index;
    if (before || (item.first > index && end <= length)) {
      const ArgredAbove wins = {before ? reaches.flip : above.flip,
                                before ? reaches.floor : above.floor};
      ARGRED_UNROLL
      for (int place = 0; place < ARGRED_PACK_LENGTH; place++)
        count += wins.holds(argred_element(item.pack, place)) ? 1u : 0u;
      return;
    }
    ARGRED_NO_UNROLL
    for (uint32_t other = item.first; other < min(end, length); other++) {
      const ArgredElements::Bits bits = argred_element_at(item.pack, other - item.first);
      count += (other < index ? reaches.holds(bits) : above.holds(bits)) ? 1u : 0u;
    }
  }
};

// Whether fewer than k tokens beat `pick`. On a model's logits the number of tiles that reach it
// settles that, and otherwise it reads those until the answer is certain.
template <typename Pointer>
ARGRED_FN bool argred_is_in_top_k(ArgredTiledRow<Pointer> tiled, ArgredPick pick, uint32_t k,
                                  ARGRED_THREADGROUP uint32_t* list, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  const uint32_t index = ~uint32_t(pick.rank), slice = 8 * ARGRED_THREADS;
  const ArgredWord next_lower = pick.key - (1u << ArgredElements::padding());
  uint32_t rivals = 0;
  ARGRED_NO_UNROLL
  for (uint32_t first = 0; first < tiled.tiles; first += ARGRED_MAX_TILES) {
    // Every listed tile but the pick's own holds a rival.
    const auto candidates =
        argred_list_tiles(tiled, first, pick.key, index / ARGRED_TILE_LENGTH + 1, list, group);
    if (rivals + candidates.packs / ARGRED_TILE_PACKS > k) return false;
    const bool is_last = first + ARGRED_MAX_TILES >= tiled.tiles;
    ARGRED_NO_UNROLL
    for (uint32_t pack = 0; pack < candidates.packs; pack += slice) {
      if (is_last && rivals + (candidates.packs - pack) * ARGRED_PACK_LENGTH < k) return true;
      ArgredRivalCounter counter = {argred_above(pick.key), argred_above(next_lower), index,
                                    tiled.row.length, 0};
      counter = argred_visit_packs(candidates, counter, pack + group.me, pack + slice);
      rivals += uint32_t(argred_group_sum(counter.count, exchange));
      if (rivals >= k) return false;
    }
  }
  return true;
}
