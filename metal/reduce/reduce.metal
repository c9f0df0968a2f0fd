// The first launch of every reduction, argmax included, and the only one unless outputs are split.
//
// A threadgroup is (lanes that share an output, rows or threads across columns), both powers of
// two. In the grid, x and z number the threadgroups with different outputs, and y the splits.
//
// ARGRED_ROWS says whether rows.h is compiled in. ARGRED_COLUMNS is the columns that a thread owns,
// or 0 without columns.h. With both traversals the strides choose, and ARGRED_ROWS_PLANNED says
// which the grid was sized for. ARGRED_LONG_ROWS says that each thread has much to read.
#include "settings.h"
#include "walk.h"

#if ARGRED_DIVIDES || (ARGRED_ROWS && ARGRED_COLUMNS)
const auto settings = argred_cast<ArgredReduceSettings>(&carrier_strides[0]);
#endif
const ArgredWalk walk = argred_walk(argred_layout(&x_shape[0], &x_strides[0]), ArgredOp::indexed());
const auto input = argred_elements<ArgredOp::Bits>(x) + walk.origin;
#if ARGRED_COLUMNS
ARGRED_SHARED ArgredOp::State scratch[ARGRED_THREADS];
#else
ARGRED_SHARED ArgredOp::State scratch[ARGRED_SIMD_SIZE];
#endif
#if ARGRED_ROWS && ARGRED_COLUMNS
const bool by_columns = argred_has_columns(walk, ARGRED_PACK_LENGTH);
const uint32_t lanes = uint32_t(by_columns ? settings->column_lanes : settings->row_lanes);
#else
const bool by_columns = !ARGRED_ROWS;
const uint32_t lanes = threads_per_threadgroup.x;
#endif

#include "../common/thread_index.inc"
const uint32_t threads = threads_per_threadgroup.x * threads_per_threadgroup.y;
const uint32_t first_lane = threadgroup_position_in_grid.y * lanes;
const uint32_t all_lanes = threadgroups_per_grid.y * lanes;
const uint32_t output_bits =
    argred_trailing_zeros(by_columns ? threads * ARGRED_COLUMNS : threads) -
    argred_trailing_zeros(lanes);
const ARGRED_COUNT outputs = argred_count<ARGRED_COUNT>(walk.kept);
const ARGRED_COUNT last_group = (outputs - 1) >> output_bits;

ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (group > last_group) return;
#if ARGRED_COLUMNS
if (by_columns) {
#include "columns.inc"
  return;
}
#endif
#if ARGRED_ROWS
// A grid that was planned for columns may have fewer threadgroups than the rows need.
const ARGRED_COUNT groups = ARGRED_COUNT(threadgroups_per_grid.x) * threadgroups_per_grid.z;
ARGRED_NO_UNROLL
for (;; group += groups) {
#include "rows.inc"
  if (ARGRED_ROWS_PLANNED || last_group - group < groups) break;
  argred_barrier();
}
#endif
