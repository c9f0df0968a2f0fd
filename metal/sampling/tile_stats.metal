// The sampler's first launch: each tile's best logit, and its statistics in sampler.h.
//
// Threadgroup: (lanes a tile, tiles). Adjacent teams take adjacent tiles of a contiguous row.
// Strided rows can interleave in memory, so there they take different rows and share cache lines.
#include "tile_stats.h"

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
#include "../common/thread_index.inc"
const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const uint32_t length = argred_count<uint32_t>(layout.reduced), teams = threads_per_threadgroup.y;
const uint32_t groups_a_row = (length - 1) / (ARGRED_TILE_LENGTH * teams) + 1;
const uint32_t tiles = groups_a_row * teams;
const ARGRED_COUNT rows = argred_count<ARGRED_COUNT>(layout.kept);
const ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (group >= rows * groups_a_row) return;

// Compiled twice, since much is cheaper where a whole threadgroup has one row.
if (layout.reduced.strides[0] == 1) {
  const ARGRED_COUNT row = group / groups_a_row;
  const uint32_t tile = uint32_t(group % groups_a_row) * teams + team.row;
#include "tile_stats.inc"
} else {
  const ARGRED_COUNT row = (group * teams + team.row) % rows;
  const uint32_t tile = uint32_t((group * teams + team.row) / rows);
#include "tile_stats.inc"
}
