// Merges each pair of sorted runs of `size` entries, with a thread an entry. `runs` is (rows,
// entries, words). With ARGRED_LAST a row has one pair left, and its best k become the results.
#include "entries.h"
#include "traversal.h"

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const ArgredSettings top = argred_settings(&settings_shape[0], layout.reduced);
const uint32_t total = runs_shape[1];
const uint32_t tiles_a_row = (total + threads_per_threadgroup.x - 1) / threads_per_threadgroup.x;
const ARGRED_COUNT tile =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const ARGRED_COUNT row = tile / tiles_a_row;
const uint32_t place =
    uint32_t(tile % tiles_a_row) * threads_per_threadgroup.x + thread_position_in_threadgroup.x;
if (row >= argred_count<ARGRED_COUNT>(layout.kept) || place >= total) return;

const auto entries = argred_cast<ArgredEntry>(runs) + uint64_t(row) * total;
const ArgredEntry entry = entries[place];
// The better entries of the other run go before this one. `size` is a power of two.
const uint32_t other = min((place ^ top.size) & ~(top.size - 1), total);
const uint32_t others = min(top.size, total - other);
uint32_t better = 0;
for (uint32_t step = top.size; step > 0; step /= 2) {
  if (better + step <= others && argred_better(entries[other + better + step - 1], entry))
    better += step;
}
const uint32_t merged = (place & ~top.size) + better;

#if ARGRED_LAST
if (merged < top.k) {
  const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
  argred_store_choice(argred_mirror(uint32_t(entry.tie), top.length, top.ties_last),
                      uint64_t(row) * top.k + merged, start, layout.reduced, ARGRED_OUTPUTS);
}
#else
((ARGRED_DEVICE ArgredEntry*)sorted)[uint64_t(row) * total + merged] = entry;
#endif
