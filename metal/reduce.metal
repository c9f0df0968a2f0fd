// Threadgroup: (lanes an output, rows or threads across columns), both powers of two. Grid, in
// threadgroups: tiles of outputs, and y for the splits.
//
// ARGRED_ROWS and ARGRED_COLUMNS, the columns a thread, say which traversals are compiled in, with
// rows.h and columns.h. With both, the strides choose, and ARGRED_ROWS_PLANNED says which of them
// the grid was sized for. The strides of `settings` are a mean's divisor, and the lanes an output
// for rows and for columns. ARGRED_LONG_ROWS says that each thread has much to read.
#include "walk.h"

const ArgredWalk walk = argred_walk(argred_layout(&x_shape[0], &x_strides[0]), ArgredOp::indexed());
const auto input = argred_cast<ArgredOp::Bits>(x) + walk.origin;
#if ARGRED_COLUMNS
ARGRED_SHARED ArgredOp::State scratch[ARGRED_THREADS];
#else
ARGRED_SHARED ArgredOp::State scratch[ARGRED_SIMD_SIZE];
#endif
#if ARGRED_ROWS && ARGRED_COLUMNS
const bool by_columns = argred_has_columns(walk, ARGRED_PACK_LENGTH);
const uint32_t lanes = uint32_t(by_columns ? settings_strides[2] : settings_strides[1]);
#else
const bool by_columns = !ARGRED_ROWS;
const uint32_t lanes = threads_per_threadgroup.x;
#endif

#include "me.metal"
const uint32_t threads = threads_per_threadgroup.x * threads_per_threadgroup.y;
const uint32_t first_lane = threadgroup_position_in_grid.y * lanes;
const uint32_t all_lanes = threadgroups_per_grid.y * lanes;
const uint32_t tile_bits = argred_trailing_zeros(by_columns ? threads * ARGRED_COLUMNS : threads) -
                           argred_trailing_zeros(lanes);
const ARGRED_COUNT outputs = argred_count<ARGRED_COUNT>(walk.kept);
const ARGRED_COUNT last_tile = (outputs - 1) >> tile_bits;

ARGRED_COUNT tile =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (tile > last_tile) return;
#if ARGRED_COLUMNS
if (by_columns) {
#include "columns.metal"
  return;
}
#endif
#if ARGRED_ROWS
// A grid that was planned for columns may have fewer threadgroups than there are tiles of rows.
const ARGRED_COUNT groups = ARGRED_COUNT(threadgroups_per_grid.x) * threadgroups_per_grid.z;
ARGRED_NO_UNROLL
for (;; tile += groups) {
#include "rows.metal"
  if (ARGRED_ROWS_PLANNED || last_tile - tile < groups) break;
  argred_barrier();
}
#endif
