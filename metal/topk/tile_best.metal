// Threadgroup: (lanes a tile, tiles), with at most a simdgroup a tile. Grid, in threadgroups: rows,
// and y for their tiles. A tile has 2^tile_bits packs, and the grid covers the output exactly.
#include "results.h"
#include "tile_best.h"

#include "group_row.inc"

#include "row.inc"

#include "../common/thread_index.inc"

const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const uint32_t tile = threadgroup_position_in_grid.y * threads_per_threadgroup.y + team.row;
const ArgredWord key = argred_tile_key(argred_packed_row(start, layout.reduced, length), tile,
                                       1u << top.tile_bits, team);
if (team.lane == 0) {
  const uint64_t output =
      uint64_t(row) * threadgroups_per_grid.y * threads_per_threadgroup.y + tile;
  ((ARGRED_DEVICE ArgredElements::Bits*)best)[argred_index(output)] = ArgredElements::with_key(key);
}
