// A threadgroup sorts one run of a row into `sorted`. It reads the k entries in `runs` if
// ARGRED_SELECTED is set, and otherwise the whole row. The grid has the runs of each row in turn.
#include "merge_sort.h"
#include "traversal.h"

ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const ArgredSettings top = argred_settings(&settings_shape[0], layout.reduced);
const uint32_t total = ARGRED_SELECTED ? top.k : top.length;
const uint32_t runs_a_row = (total + top.size - 1) / top.size;
const ARGRED_COUNT tile =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = tile / runs_a_row;
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;

const uint32_t me = thread_position_in_threadgroup.x;
const uint32_t first = uint32_t(tile % runs_a_row) * top.size;
const uint32_t count = min(top.size, total - first);
const uint64_t output = uint64_t(row) * total + first;
for (uint32_t i = me; i < count; i += ARGRED_THREADS) {
#if ARGRED_SELECTED
  entries[i] = argred_cast<ArgredEntry>(runs)[output + i];
#else
  const int64_t offset = argred_offset(layout.kept, row) + argred_offset(layout.reduced, first + i);
  const ArgredEntry entry = {argred_mirror(first + i, top.length, top.ties_last),
                             ArgredElements::key(argred_cast<ArgredElements::Bits>(x)[offset])};
  entries[i] = entry;
#endif
}
argred_barrier();
argred_sort_by_merging(entries, count, me);
for (uint32_t i = me; i < count; i += ARGRED_THREADS) {
  ((ARGRED_DEVICE ArgredEntry*)sorted)[output + i] = entries[i];
}
