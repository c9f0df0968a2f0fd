// Selects the best k of a row in one threadgroup. `best` is the output of tile_best.metal, and is
// unread without tiles. With ARGRED_SORTS it sorts them and writes the results. Without, k is too
// large for threadgroup memory: it leaves `selected` entries on the device, padded with zeros, for
// sort_runs.metal.
#include "../sort/bin_sort.h"
#include "results.h"
#include "select.h"

#include "group_row.inc"

#include "row.inc"

#include "../sort/histogram.inc"

const auto tile_best = argred_elements<ArgredElements::Bits>(best) + int64_t(row) * best_strides[0];

#if ARGRED_SORTS
ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];
ARGRED_SHARED uint32_t tiles[ARGRED_MAX_TILES];
ArgredSharedBuffers buffers = argred_shared_buffers(entries, tiles, top.k);
// Sorting all of a row that fits would take longer than selecting from it.
if (length <= buffers.max_entries) buffers.max_entries = min(buffers.max_entries, max(2 * k, 512u));
#else
const uint32_t capacity = uint32_t(settings->selected);
const uint64_t output = uint64_t(row) * capacity;
const ArgredBuffers<ARGRED_DEVICE ArgredEntry*, ARGRED_DEVICE uint32_t*> buffers = {
    (ARGRED_DEVICE ArgredEntry*)entries + output, capacity, tiles + output, capacity};
for (uint32_t i = me; i < capacity; i += ARGRED_THREADS) buffers.tiles[i] = 0;
argred_barrier_for(buffers.tiles);
#endif

const bool is_empty = ARGRED_LENGTHS && length == 0;
const auto packed = argred_packed_row(start, layout.reduced, length);
const uint32_t count = is_empty ? 0u : argred_select(packed, tile_best, top, buffers, group);

#if ARGRED_SORTS
if (!is_empty) argred_sort(entries, count, length, group);
for (uint32_t i = me; i < k; i += ARGRED_THREADS) {
  const uint32_t tie = results.is_padding(i) ? 0u : uint32_t(entries[i].tie);
  results.store(i, argred_mirror(tie, length, top.ties_last), ARGRED_OUTPUTS);
}
#else
const ArgredEntry padding = {0, 0};
for (uint32_t i = count + me; i < capacity; i += ARGRED_THREADS) buffers.entries[i] = padding;
#endif
