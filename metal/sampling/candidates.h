// The packs that the sampler's filters read: those of some tiles, or of the whole row.
#pragma once

#include "../topk/candidate_scan.h"
#include "draw.h"

template <typename Pointer>
ARGRED_FN ArgredCandidates<Pointer, ARGRED_THREADGROUP uint32_t*> argred_whole_row(
    ArgredPackedRow<Pointer> row, bool ties_last) {
  return {row, ties_last, argred_pack_count(row), false, 0, 0, false};
}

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

template <typename Candidates, typename Visitor>
struct ArgredPackReader {
  typedef ArgredRowPack Item;
  Candidates candidates;
  Visitor visitor;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD {
    return argred_candidate_pack(candidates, pack);
  }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD { visitor.take(item); }
};

// Has `visitor` take packs first, first + ARGRED_THREADS and so on, as far as there are any before
// `end`.
template <typename Candidates, typename Visitor>
ARGRED_FN Visitor argred_visit_packs(Candidates candidates, Visitor visitor, uint32_t first,
                                     uint32_t end) {
  const ArgredPackReader<Candidates, Visitor> reader = {candidates, visitor};
  return argred_visit<4>(reader, first, min(end, candidates.packs), ARGRED_THREADS).visitor;
}
