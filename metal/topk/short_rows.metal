// Threadgroup: (lanes a row, rows), with at most a simdgroup a row. Threadgroups take the
// rows in turn.
#include "short_rows.h"

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const auto settings = argred_cast<ArgredTopKSettings>(&carrier_strides[0]);
const ArgredTopK top = argred_top_k(settings, layout.reduced);
#include "../common/thread_index.inc"
const ArgredTeam team = argred_team(threads_per_threadgroup.x, me);
const ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = group * threads_per_threadgroup.y + team.row;
const bool exists = row < argred_count<ARGRED_COUNT>(layout.kept);
const auto start = argred_elements<ArgredElements::Bits>(x) +
                   argred_offset(layout.kept, exists ? row : ARGRED_COUNT(0));

ArgredItems items = argred_thread_sort(argred_load_items(start, layout.reduced, top, team));
ARGRED_NO_UNROLL
for (uint32_t first = 0; first < top.k; first += team.lanes) {
  // Each lane keeps one result, so that the team writes them together.
  const uint32_t results = min(team.lanes, top.k - first);
  uint32_t tie = 0;
  ARGRED_NO_UNROLL
  for (uint32_t place = 0; place < results; place++) {
    const uint32_t best = argred_short_tie(argred_team_best(items.entries[0], team.lanes));
    if (argred_short_tie(items.entries[0]) == best) items = argred_drop_first(items);
    if (place == team.lane) tie = best;
  }
  if (exists && team.lane < results) {
    argred_store_choice(argred_mirror(tie, top.length, top.ties_last),
                        uint64_t(row) * top.k + first + team.lane, start, layout.reduced,
                        ARGRED_OUTPUTS);
  }
}
