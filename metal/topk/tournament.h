// Top-k of a row that is too long for a simdgroup's registers, for a small k. Lane i owns packs i,
// i + 32 and so on, and keeps only their best entry. When that has won a round, all lanes read
// those packs again to find its successor. The whole simdgroup must call each function together.
#pragma once

#include "../common/packed_row.h"
#include "team_entries.h"

template <typename Pointer>
struct ArgredBestPackReader {
  typedef ArgredRowPack Item;
  ArgredPackedRow<Pointer> row;
  bool ties_last;
  ArgredWord key;
  uint32_t pack;

  ARGRED_FN Item load(uint32_t next) const ARGRED_THREAD { return argred_load_pack(row, next); }
  ARGRED_FN void add(Item item, uint32_t next) ARGRED_THREAD {
    const ArgredWord best = ArgredElements::best_key(item.pack);
    pack = best > key || (ties_last && best == key) ? next : pack;
    key = max(key, best);
  }
};

// A lane's best entry, or zeros if it has none.
template <typename Pointer>
ARGRED_FN ArgredEntry argred_champion(ArgredPackedRow<Pointer> row, bool ties_last, uint32_t lane) {
  const uint32_t packs = argred_pack_count(row);
  if (lane >= packs) return {0, 0};
  ArgredBestPackReader<Pointer> best = {row, ties_last, 0, lane};
  best = argred_visit<4>(best, lane, packs, ARGRED_SIMD_SIZE);
  const ArgredRowPack item = argred_load_pack(row, best.pack);
  const uint32_t places =
      ArgredElements::reaching(item.pack, best.key) & argred_places_in_row(item, row.length);
  const uint32_t place = ties_last ? argred_bit_length(places) - 1 : argred_trailing_zeros(places);
  return argred_short_entry(best.key, argred_mirror(item.first + place, row.length, ties_last));
}

// The best entry of lane `owner` that `winner` beats, or zeros.
template <typename Pointer>
ARGRED_FN ArgredEntry argred_successor(ArgredPackedRow<Pointer> row, bool ties_last,
                                       ArgredEntry winner, uint32_t owner, uint32_t lane) {
  const uint32_t width = ARGRED_PACK_LENGTH;
  ArgredEntry mine = {0, 0};
  ARGRED_NO_UNROLL
  for (uint32_t place = (lane / width * ARGRED_SIMD_SIZE + owner) * width + lane % width;
       place < row.lead + row.length; place += ARGRED_SIMD_SIZE * ARGRED_SIMD_SIZE) {
    if (place < row.lead) continue;
    const uint32_t index = place - row.lead;
    const ArgredEntry entry =
        argred_short_entry(ArgredElements::key(row.start[argred_offset(row.axes, index)]),
                           argred_mirror(index, row.length, ties_last));
    if (argred_better(winner, entry) && argred_better(entry, mine)) mine = entry;
  }
  return argred_team_best(mine, ARGRED_SIMD_SIZE);
}
