// Threadgroup: (lanes a row, rows), with at most a simdgroup a row. Threadgroups take the
// rows in turn.
#include "short_rows.h"

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
#include "../common/thread_index.inc"
const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const uint32_t length = argred_count<uint32_t>(layout.reduced);
const ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT own_row = group * threads_per_threadgroup.y + team.row;
const ARGRED_COUNT row = min(own_row, argred_count<ARGRED_COUNT>(layout.kept) - 1);

#include "sampler.inc"

const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const ArgredToken token = argred_sample_short(
    argred_short_row(argred_row_from_zero(start, layout.reduced), team), sampler);
if (row == own_row && team.lane == 0) argred_store_token(token, row, ARGRED_OUTPUTS);
