// A fragment of a kernel that gives each row a team, with at most a simdgroup a row. Threadgroup:
// (lanes a row, rows). A team past the last row works on the first, and must write nothing.
#include "../common/thread_index.inc"
const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT number = group * threads_per_threadgroup.y + team.row;
const bool exists = number < argred_count<ARGRED_COUNT>(layout.kept);
const ARGRED_COUNT row = exists ? number : ARGRED_COUNT(0);
