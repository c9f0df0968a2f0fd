// Selects the best k of a row in one threadgroup. `best` is the output of tile_best.metal, and is
// unread without tiles. With ARGRED_SORTS it sorts them and writes the results. Without, k is too
// large for threadgroup memory: it leaves `selected` entries on the device, padded with zeros, for
// sort_runs.metal.
#include "../sort/bin_sort.h"
#include "select.h"

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const auto settings = argred_cast<ArgredTopKSettings>(&carrier_strides[0]);
const ArgredTopK top = argred_top_k(settings, layout.reduced);
const ARGRED_COUNT row =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;

#include "../sort/histogram.inc"

const auto start = argred_elements<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const auto tile_best = argred_elements<ArgredElements::Bits>(best) + int64_t(row) * best_strides[0];

#if ARGRED_SORTS
ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];
ARGRED_SHARED uint32_t tiles[ARGRED_MAX_TILES];
const ArgredSharedBuffers buffers = argred_shared_buffers(entries, tiles, top.k);
#else
const uint32_t capacity = uint32_t(settings->selected);
const uint64_t output = uint64_t(row) * capacity;
const ArgredBuffers<ARGRED_DEVICE ArgredEntry*, ARGRED_DEVICE uint32_t*> buffers = {
    (ARGRED_DEVICE ArgredEntry*)entries + output, capacity, tiles + output, capacity};
for (uint32_t i = me; i < capacity; i += ARGRED_THREADS) buffers.tiles[i] = 0;
argred_barrier_for(buffers.tiles);
#endif

const uint32_t count =
    argred_select(argred_packed_row(start, layout.reduced), tile_best, top, buffers, group);

#if ARGRED_SORTS
argred_sort(entries, count, top.length, group);
for (uint32_t i = me; i < top.k; i += ARGRED_THREADS) {
  const uint32_t index = argred_mirror(uint32_t(entries[i].tie), top.length, top.ties_last);
  argred_store_choice(index, uint64_t(row) * top.k + i, start, layout.reduced, ARGRED_OUTPUTS);
}
#else
const ArgredEntry padding = {0, 0};
for (uint32_t i = count + me; i < capacity; i += ARGRED_THREADS) buffers.entries[i] = padding;
#endif
