// Threadgroup: (lanes a row, rows). Grid, in threadgroups: tiles of rows, and y for the splits.
#include "rows.h"

ARGRED_SHARED ArgredOp::State scratch[ARGRED_SIMD_SIZE];

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const ArgredTeam team = argred_team(threads_per_threadgroup.x, simdgroup_index_in_threadgroup,
                                    thread_index_in_simdgroup);
const ARGRED_COUNT tile =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = tile * threads_per_threadgroup.y + team.row;
const bool exists = row < argred_count<ARGRED_COUNT>(layout.kept);

ArgredOp::State state = ArgredOp::identity();
if (exists) {
  const auto start = argred_cast<ArgredOp::Bits>(x) + argred_offset(layout.kept, row);
  const uint32_t lane = threadgroup_position_in_grid.y * team.lanes + team.lane;
  const uint32_t lanes = threadgroups_per_grid.y * team.lanes;
  state = argred_reduce_row<ArgredOp>(start, layout.reduced, lane, lanes);
}
state = argred_merge_team<ArgredOp>(state, team, scratch);
if (exists && team.lane == 0) {
  const ARGRED_COUNT output = row;
#include "store.metal"
}
