// The tiles that a test of a drawn token must read.
#pragma once

#include "../topk/candidate_scan.h"
#include "draw.h"

// Of ARGRED_MAX_TILES tiles from `first`, those whose best key is above `key`, or equal to it in a
// tile before `ties_before`. The whole threadgroup must call this together.
template <typename Pointer>
ARGRED_FN ArgredCandidates<Pointer, ARGRED_THREADGROUP uint32_t*> argred_list_tiles(
    ArgredTiledRow<Pointer> tiled, uint32_t first, ArgredWord key, uint32_t ties_before,
    ARGRED_THREADGROUP uint32_t* list, ArgredGroup group) {
  argred_barrier();
  if (group.me == 0) argred_counter_write(group.bins, 0);
  argred_barrier();
  const uint32_t end = min(first + ARGRED_MAX_TILES, tiled.tiles);
  for (uint32_t tile = first + group.me; tile < end; tile += ARGRED_THREADS) {
    if (ArgredElements::key(tiled.best[tile]) >= key + (tile < ties_before ? 0u : 1u)) {
      list[argred_counter_add(group.bins, 1)] = tile;
    }
  }
  argred_barrier();
  const uint32_t packs = argred_counter_read(group.bins) * ARGRED_TILE_PACKS;
  return {tiled.row, false, packs, true, list, argred_trailing_zeros(ARGRED_TILE_PACKS), false};
}
