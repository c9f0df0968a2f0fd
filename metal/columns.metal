// Threadgroup: (packs of columns, lanes a column). Grid, in threadgroups: tiles of columns, and y
// for the splits. The last kept axis is a whole number of packs.
#include "columns.h"

ARGRED_SHARED ArgredOp::State scratch[ARGRED_THREADS / 2 * ARGRED_COLUMNS];

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const uint3 position = thread_position_in_threadgroup;
const uint3 size = threads_per_threadgroup;
const ARGRED_COUNT tile =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT column = (tile * size.x + position.x) * ARGRED_COLUMNS;
const bool exists = column < argred_count<ARGRED_COUNT>(layout.kept);

ArgredColumns<ArgredOp> mine = argred_empty_columns<ArgredOp>();
if (exists) {
  const auto top = argred_cast<ArgredOp::Bits>(x) + argred_offset(layout.kept, column);
  const uint32_t lane = threadgroup_position_in_grid.y * size.y + position.y;
  mine = argred_reduce_columns<ArgredOp>(top, layout, lane, threadgroups_per_grid.y * size.y);
}
mine = argred_merge_down<ArgredOp>(mine, position, size, scratch);
if (exists && position.y == 0) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_COLUMNS; i++) {
    const ArgredOp::State state = mine.states[i];
    const ARGRED_COUNT output = column + i;
#include "store.metal"
  }
}
