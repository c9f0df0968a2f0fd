// A threadgroup a row. `best` is the output of tile_best.metal if the flags are 1, and unread if 0.
// With ARGRED_SORTS it writes the results. Without, k is too large for threadgroup memory: it
// leaves entries on the device, padded with zeros to argred_with_slack(k), for sort_runs.metal.
#include "bin_sort.h"
#include "select.h"

ARGRED_SHARED ArgredCounter bins[ARGRED_BINS + ARGRED_COUNTERS];
ARGRED_SHARED ArgredWord words[2 * ARGRED_SIMDGROUPS];
ARGRED_SHARED uint32_t counts[ARGRED_SIMDGROUPS + 3];

const ArgredLayout layout =
    argred_layout<ARGRED_KEPT_RANK, ARGRED_REDUCED_RANK>(&x_shape[0], &x_strides[0]);
const ArgredSettings top = argred_settings(&settings_shape[0], layout.reduced);
const ARGRED_COUNT row =
    argred_tile<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;

const uint32_t me = simdgroup_index_in_threadgroup * ARGRED_SIMD_SIZE + thread_index_in_simdgroup;
const ArgredGroup group = {bins, words, counts, me / ARGRED_SIMD_SIZE, me % ARGRED_SIMD_SIZE, me};
const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const auto tile_best = argred_cast<ArgredElements::Bits>(best) + int64_t(row) * best_strides[0];
const uint32_t slack = argred_with_slack(top.k);

#if ARGRED_SORTS
ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];
ARGRED_SHARED uint32_t tiles[ARGRED_MAX_TILES];
const uint32_t max_entries = min(2 * top.k + 128, uint32_t(ARGRED_THREADS* ARGRED_ITEMS));
const uint32_t max_tiles = min(slack, uint32_t(ARGRED_MAX_TILES));
const ArgredRoom<ARGRED_THREADGROUP ArgredEntry*, ARGRED_THREADGROUP uint32_t*> room = {
    entries, max_entries, tiles, max_tiles};
#else
const uint64_t output = uint64_t(row) * slack;
const ArgredRoom<ARGRED_DEVICE ArgredEntry*, ARGRED_DEVICE uint32_t*> room = {
    (ARGRED_DEVICE ArgredEntry*)entries + output, slack, tiles + output, slack};
for (uint32_t i = me; i < slack; i += ARGRED_THREADS) room.tiles[i] = 0;
argred_device_barrier();
#endif

const uint32_t count =
    argred_select(argred_packed_row(start, layout.reduced), tile_best, top, room, group);

#if ARGRED_SORTS
argred_sort(entries, count, top.length, bins + (ARGRED_BINS + ARGRED_COUNTERS - 1), group);
for (uint32_t i = me; i < top.k; i += ARGRED_THREADS) {
  const uint32_t index = argred_mirror(uint32_t(entries[i].tie), top.length, top.ties_last);
  argred_store_choice(index, uint64_t(row) * top.k + i, start, layout.reduced, ARGRED_OUTPUTS);
}
#else
const ArgredEntry padding = {0, 0};
for (uint32_t i = count + me; i < slack; i += ARGRED_THREADS) room.entries[i] = padding;
#endif
