// Threadgroup: (packs of columns, lanes a column). Grid, in threadgroups: (tiles of columns, splits
// of each column). The last kept axis is a whole number of packs.
#include "columns.h"

ARGRED_SHARED ArgredOp::State scratch[ARGRED_THREADS / 2 * ARGRED_COLUMNS];

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0], x_ndim, ARGRED_REDUCED_RANK);
const uint3 position = thread_position_in_threadgroup;
const uint3 size = threads_per_threadgroup;
const uint32_t lane = threadgroup_position_in_grid.y * size.y + position.y;
const uint32_t lanes = threadgroups_per_grid.y * size.y;
const ARGRED_COUNT columns = argred_count<ARGRED_COUNT>(layout.kept);
const ARGRED_COUNT tile = size.x * ARGRED_COLUMNS;

ARGRED_NO_UNROLL
for (ARGRED_COUNT first = threadgroup_position_in_grid.x * tile; first < columns;
     first += threadgroups_per_grid.x * tile) {
  const ARGRED_COUNT column = first + position.x * ARGRED_COLUMNS;
  ArgredColumns<ArgredOp> mine = argred_empty_columns<ArgredOp>();
  if (column < columns) {
    const auto top = argred_cast<ArgredOp::Bits>(x) + argred_offset(layout.kept, column);
    mine = argred_reduce_columns<ArgredOp>(top, layout, lane, lanes);
  }
  mine = argred_merge_down<ArgredOp>(mine, position, size, scratch);
  if (column < columns && position.y == 0) {
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_COLUMNS; i++) ARGRED_STORE(mine.states[i], column + i);
  }
}
