// The exact test of top_p. The whole threadgroup must make it together.
#pragma once

#include "candidates.h"

// A token is in the nucleus if the greater logits hold less than `inside`. That is certain as soon
// as the others are known to hold more than `outside`.
struct ArgredNucleus {
  float inside;
  float outside;
};

// Whether the token just below filters.lowest_key is in the nucleus. It reads only the tiles
// that have a greater logit, which on a model's logits are few, and stops once the answer is
// certain. `list` has room for ARGRED_MAX_TILES.
template <typename Pointer>
ARGRED_FN bool argred_is_in_nucleus(ArgredTiledRow<Pointer> tiled, ArgredFilters filters,
                                    ArgredNucleus nucleus, ARGRED_THREADGROUP uint32_t* list,
                                    ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  const uint32_t slice = 8 * ARGRED_THREADS;
  uint64_t above = 0, total = 0;
  ARGRED_NO_UNROLL
  for (uint32_t first = 0; first < tiled.tiles; first += ARGRED_MAX_TILES) {
    const auto candidates = argred_list_tiles(tiled, first, filters.lowest_key - 1, 0, list, group);
    const uint32_t packs = candidates.packs;
    ARGRED_NO_UNROLL
    for (uint32_t pack = 0; pack < packs; pack += slice) {
      const ArgredMassAbove mine = argred_visit_packs(candidates, ArgredMassAbove{filters, 0, 0},
                                                      pack + group.me, pack + slice);
      above += argred_group_sum(mine.mass, exchange);
      if (float(above) >= nucleus.inside) return false;
      if (pack + slice >= packs && first + ARGRED_MAX_TILES >= tiled.tiles) break;
      total += argred_group_sum(filters.fixed(mine.total), exchange);
      if (float(total) - float(above) > nucleus.outside) return true;
    }
  }
  return true;
}
