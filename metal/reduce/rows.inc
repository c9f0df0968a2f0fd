// A fragment of reduce.metal: a threadgroup reduces its rows, with a team for each.
const ArgredTeam team = argred_team(lanes, me);
const ARGRED_COUNT row = (group << output_bits) + team.row;

ArgredOp::State state = ArgredOp::identity();
if (row < outputs) {
  state = argred_reduce_row<ArgredOp, ARGRED_PACK_LENGTH>(
      input + argred_offset(walk.kept, row), walk.line, first_lane + team.lane, all_lanes);
}
state = argred_merge_team<ArgredOp>(state, team, scratch);
if (row < outputs && team.lane == 0) {
  const ARGRED_COUNT output = argred_output(walk, row);
#include "store.inc"
}
