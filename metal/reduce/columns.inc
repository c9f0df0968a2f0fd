// A fragment of reduce.metal: a threadgroup reduces its columns. Here a team is the threads that
// read neighbouring columns side by side, and different teams read different depths.
const ArgredTeam team = argred_team((1u << output_bits) / ARGRED_COLUMNS, me);
const bool packed = argred_columns_are_packed<ARGRED_COLUMNS>(input, walk);
const ArgredColumnRange<ARGRED_COUNT> range = {
    (group << output_bits) + team.lane * (packed ? ARGRED_COLUMNS : 1), packed ? 1 : team.lanes,
    packed};

const ArgredColumns<ArgredOp, ARGRED_COLUMNS> mine =
    argred_merge_in_simdgroup(argred_reduce_columns<ArgredOp, ARGRED_COLUMNS>(
                                  input, walk, range, first_lane + team.row, all_lanes),
                              team.lanes);
ARGRED_UNROLL
for (uint32_t i = 0; i < ARGRED_COLUMNS; i++) {
  const ArgredOp::State state =
      argred_merge_down<ArgredOp>(mine.states[i], me, team.lanes, threads, scratch);
  const ARGRED_COUNT column = range.first + i * range.step;
  if (column < outputs && team.row == 0) {
    const ARGRED_COUNT output = argred_output(walk, column);
#include "store.inc"
  }
}
