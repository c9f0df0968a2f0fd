// Top-k of rows that fit in a team's registers.
#include "results.h"
#include "short_rows.h"

#include "team_row.inc"

#include "row.inc"

ArgredTaken taken = {argred_thread_sort(argred_load_items(start, layout.reduced, top, team)), 0};
ARGRED_NO_UNROLL
for (uint32_t first = 0; first < k; first += team.lanes) {
  taken = argred_take_best(taken.items, min(team.lanes, k - first), top, team);
  if (exists && first + team.lane < k)
    results.store(first + team.lane, taken.index, ARGRED_OUTPUTS);
}
