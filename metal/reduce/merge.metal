// Threadgroup: (lanes an output, outputs). The input is (outputs, splits, words of a state).
#include "merge.h"
#include "settings.h"

#if ARGRED_DIVIDES
const auto settings = argred_cast<ArgredReduceSettings>(&carrier_strides[0]);
#endif
ARGRED_SHARED ArgredOp::State scratch[ARGRED_SIMD_SIZE];

#include "../common/thread_index.inc"
const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const uint32_t group =
    argred_group_number<uint32_t>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const uint32_t output = group * threads_per_threadgroup.y + team.row;
const uint32_t outputs = x_shape[0];
const uint32_t splits = x_shape[1];

ArgredOp::State state = ArgredOp::identity();
if (output < outputs) {
  const ArgredPartialReader<ArgredOp> reader = {
      argred_cast<ArgredOp::State>(x) + uint64_t(output) * splits, state};
  state = argred_visit<4>(reader, team.lane, splits, team.lanes).state;
}
state = argred_merge_team<ArgredOp>(state, team, scratch);
if (output < outputs && team.lane == 0) {
#include "store.inc"
}
