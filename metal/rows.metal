// Threadgroup: (lanes a row, rows). Grid, in threadgroups: (tiles of rows, splits of each row).
#include "rows.h"

ARGRED_SHARED ArgredOp::State scratch[ARGRED_SIMD_SIZE];

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0], x_ndim, ARGRED_REDUCED_RANK);
const ArgredTeam team = argred_team(threads_per_threadgroup.x, simdgroup_index_in_threadgroup,
                                    thread_index_in_simdgroup);
const uint32_t lane = threadgroup_position_in_grid.y * team.lanes + team.lane;
const uint32_t lanes = threadgroups_per_grid.y * team.lanes;
const ARGRED_COUNT rows = argred_count<ARGRED_COUNT>(layout.kept);
const ARGRED_COUNT tile = threads_per_threadgroup.y;

ARGRED_NO_UNROLL
for (ARGRED_COUNT first = threadgroup_position_in_grid.x * tile; first < rows;
     first += threadgroups_per_grid.x * tile) {
  const ARGRED_COUNT row = first + team.row;
  ArgredOp::State state = ArgredOp::identity();
  if (row < rows) {
    const auto start = argred_cast<ArgredOp::Bits>(x) + argred_offset(layout.kept, row);
    state = argred_reduce_row<ArgredOp>(start, layout.reduced, lane, lanes);
  }
  state = argred_merge_team<ArgredOp>(state, team, scratch);
  if (row < rows && team.lane == 0) ARGRED_STORE(state, row);
}
