// The first launch for a long row: the best element of each tile of neighbouring packs. The best k
// elements lie in the k best tiles, so the second launch reads little else.
#pragma once

#include "../common/packed_row.h"
#include "../common/teams.h"
#include "../sort/entries.h"

template <typename Pointer>
struct ArgredBestKeyReader {
  typedef ArgredRowPack Item;
  ArgredPackedRow<Pointer> row;
  ArgredWord key;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_load_pack(row, pack); }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD {
    key = max(key, ArgredElements::best_key(item.pack));
  }
};

// Every lane gets the best key of its team's tile, or 0 for a tile past the row's end.
template <typename Pointer>
ARGRED_FN ArgredWord argred_tile_key(ArgredPackedRow<Pointer> row, uint32_t tile, uint32_t packs,
                                     ArgredTeam team) {
  const ArgredBestKeyReader<Pointer> reader = {row, 0};
  const uint32_t end = min((tile + 1) * packs, argred_pack_count(row));
  return argred_team_max(argred_visit<4>(reader, tile * packs + team.lane, end, team.lanes).key,
                         team);
}
