// The exact test of top_p. The whole threadgroup must make it together.
#pragma once

#include "tile_list.h"

// A token is in the nucleus if the greater logits hold less than `inside`. That is certain as soon
// as the others are known to hold more than `outside`.
struct ArgredNucleus {
  float inside;
  float outside;
};

template <typename Candidates>
struct ArgredMassReader {
  typedef ArgredRowPack Item;
  Candidates candidates;
  ArgredMassAbove above;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD {
    return argred_candidate_pack(candidates, pack);
  }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD { above.take(item); }
};

// Whether the token just below filters.lowest_key is in the nucleus. It reads only the tiles
// that have a greater logit, which on a model's logits are few, and stops once the answer is
// certain. `list` has room for ARGRED_MAX_TILES.
template <typename Pointer>
ARGRED_FN bool argred_is_in_nucleus(ArgredTiledRow<Pointer> tiled, ArgredFilters filters,
                                    ArgredNucleus nucleus, ARGRED_THREADGROUP uint32_t* list,
                                    ArgredExchange exchange) {
  typedef ArgredCandidates<Pointer, ARGRED_THREADGROUP uint32_t*> Candidates;
  const ArgredGroup group = exchange.group;
  const uint32_t slice = 8 * ARGRED_THREADS;
  uint64_t above = 0, total = 0;
  ARGRED_NO_UNROLL
  for (uint32_t first = 0; first < tiled.tiles; first += ARGRED_MAX_TILES) {
    const Candidates candidates =
        argred_list_tiles(tiled, first, filters.lowest_key - 1, 0, list, group);
    const uint32_t packs = candidates.packs;
    ARGRED_NO_UNROLL
    for (uint32_t pack = 0; pack < packs; pack += slice) {
      ArgredMassReader<Candidates> reader = {candidates, {filters, 0, 0}};
      reader = argred_visit<4>(reader, pack + group.me, min(pack + slice, packs), ARGRED_THREADS);
      above += argred_group_sum(reader.above.mass, exchange);
      if (float(above) >= nucleus.inside) return false;
      if (pack + slice >= packs && first + ARGRED_MAX_TILES >= tiled.tiles) break;
      total += argred_group_sum(filters.fixed(reader.above.total), exchange);
      if (float(total) - float(above) > nucleus.outside) return true;
    }
  }
  return true;
}
