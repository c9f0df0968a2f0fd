// The sampler's first launch: each tile's best logit, and its statistics in weights.h.
//
// Threadgroup: (lanes a tile, tiles). Grid, in threadgroups: the tiles of each row in turn.
#include "tile_weights.h"

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const ArgredTeam team = argred_team(threads_per_threadgroup.x, simdgroup_index_in_threadgroup,
                                    thread_index_in_simdgroup);
const uint32_t length = argred_count<uint32_t>(layout.reduced);
const uint32_t groups_a_row = (length - 1) / (ARGRED_TILE_LENGTH * threads_per_threadgroup.y) + 1;
const ARGRED_COUNT group =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = group / groups_a_row;
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;

#include "sampler_of_row.metal"

const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const uint32_t tiles = groups_a_row * threads_per_threadgroup.y;
const uint32_t tile = uint32_t(group % groups_a_row) * threads_per_threadgroup.y + team.row;
const ArgredTileWeights weights =
    argred_weigh_tile(argred_row_from_zero(start, layout.reduced), tile, sampler, team);

if (team.lane == 0) {
  ((ARGRED_DEVICE ArgredElements::Bits*)best)[uint64_t(row) * tiles + tile] = weights.best;
  ARGRED_DEVICE float* output = stats + (uint64_t(row) * tiles + tile) * ARGRED_STATS;
  output[ARGRED_SCORE_BOUND] = weights.score_bound;
  output[ARGRED_FILTER_MASS] = float(weights.filter_mass) * (1 / ARGRED_TILE_UNIT);
  if (ARGRED_LOGPROBS)
    output[ARGRED_PLAIN_MASS] = float(weights.plain_mass) * (1 / ARGRED_TILE_UNIT);
}
