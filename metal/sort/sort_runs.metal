// Sorts rows that may be longer than a threadgroup holds. One kernel serves every launch of the
// sort, so that it compiles once. Each threadgroup writes a share of a row's new order,
// ARGRED_ITEMS entries a thread, and a row's threadgroups are neighbours in the grid. `runs` has
// the sorted runs from the launch before. All but the last launch write entries to `indices`.
#include "../common/teams.h"
#include "../topk/results.h"
#include "sort_runs.h"

ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const auto sorting = argred_cast<ArgredTopKSettings>(&carrier_strides[0]);
const bool selected = sorting->selected != 0, is_last = sorting->is_last != 0;
const uint32_t total =
    selected ? uint32_t(sorting->selected) : argred_count<uint32_t>(layout.reduced);
const uint32_t share = ARGRED_THREADS * ARGRED_ITEMS;
const uint32_t groups_a_row = (total + share - 1) / share;
const ARGRED_COUNT group =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = group / groups_a_row;
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;

#include "../topk/row.inc"

const uint32_t me = thread_position_in_threadgroup.x;
const uint32_t first = uint32_t(group % groups_a_row) * share;
const uint32_t count = min(share, total - first);
const auto before = argred_cast<ArgredEntry>(runs) + uint64_t(row) * total;
ARGRED_DEVICE ArgredEntry* after = (ARGRED_DEVICE ArgredEntry*)indices + uint64_t(row) * total;

if (!is_last && group == 0 && me == 0) argred_no_values(ARGRED_OUTPUTS);
if (settings->merges == 0) {
  for (uint32_t i = me; i < count; i += ARGRED_THREADS) {
    if (selected) {
      entries[i] = before[first + i];
    } else if (results.is_padding(first + i)) {
      const ArgredEntry padding = {0, 0};
      entries[i] = padding;
    } else {
      const ArgredWord key = ArgredElements::key(start[argred_offset(layout.reduced, first + i)]);
      const ArgredEntry entry = {argred_mirror(first + i, top.length, top.ties_last), key};
      entries[i] = entry;
    }
  }
  argred_barrier();
  argred_sort_by_merging(entries, selected ? count : min(count, length - min(length, first)), me);
} else {
  const uint32_t run = share << uint32_t(settings->run_bits), place = first + me * ARGRED_ITEMS;
  if (place < total && (place < k || !is_last)) {
    const uint32_t pair = place - place % (2 * run), rest = total - pair;
    const ArgredItems items =
        argred_merge_items(before + pair, 0, min(run, rest), min(2 * run, rest), place - pair);
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_ITEMS; i++) entries[me * ARGRED_ITEMS + i] = items.entries[i];
  }
  argred_barrier();
}

// Going through threadgroup memory lets neighbouring threads write neighbouring places.
for (uint32_t i = me; i < count; i += ARGRED_THREADS) {
  if (!is_last) {
    after[first + i] = entries[i];
  } else if (first + i < k) {
    results.store(first + i, argred_mirror(uint32_t(entries[i].tie), length, top.ties_last),
                  ARGRED_OUTPUTS);
  }
}
