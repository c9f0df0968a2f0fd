// Gathers the best k entries of a row, and perhaps a few more, in no order.
#pragma once

#include "radix_select.h"

// Where a selection puts the entries and tiles that it finds, and how many of each fit. The buffers
// are in threadgroup memory or on the device.
template <typename Entries, typename List>
struct ArgredBuffers {
  Entries entries;
  uint32_t max_entries;
  List tiles;
  uint32_t max_tiles;
};

typedef ArgredBuffers<ARGRED_THREADGROUP ArgredEntry*, ARGRED_THREADGROUP uint32_t*>
    ArgredSharedBuffers;

// It lists no more tiles than k needs, since each of them is read.
ARGRED_FN ArgredSharedBuffers argred_shared_buffers(ARGRED_THREADGROUP ArgredEntry* entries,
                                                    ARGRED_THREADGROUP uint32_t* tiles,
                                                    uint32_t k) {
  return {entries, ARGRED_THREADS * ARGRED_ITEMS, tiles,
          min(argred_with_slack(k), uint32_t(ARGRED_MAX_TILES))};
}

// Counts the entries that reach `floor`, and keeps them while there is room.
template <typename Buffers>
struct ArgredCollector {
  Buffers buffers;
  bool among_tiles;
  ArgredEntry floor;
  ARGRED_THREADGROUP ArgredCounter* counter;

  ARGRED_FN uint32_t limit() const ARGRED_THREAD {
    return among_tiles ? buffers.max_tiles : buffers.max_entries;
  }
  ARGRED_FN void take(ArgredEntry entry, uint32_t index) const ARGRED_THREAD {
    if (argred_better(floor, entry)) return;
    const uint32_t slot = argred_counter_add(counter, 1);
    if (slot >= limit()) return;
    if (among_tiles) {
      buffers.tiles[slot] = index;
    } else {
      buffers.entries[slot] = entry;
    }
  }
};

// Leaves from k to buffers.max_entries entries that include the best k, and returns their number.
// If top.has_tiles, it first selects among tiles of 2^top.tile_bits packs, by their best elements.
// The whole threadgroup must call this together.
template <typename Pointer, typename Entries, typename List>
ARGRED_FN uint32_t argred_select(ArgredPackedRow<Pointer> row, Pointer tile_best, ArgredTopK top,
                                 ArgredBuffers<Entries, List> buffers, ArgredGroup group) {
  typedef ArgredCandidates<Pointer, List> Candidates;
  argred_clear_bins(group);
  const uint32_t tiles = ((argred_pack_count(row) - 1) >> top.tile_bits) + 1;
  ArgredCollector<ArgredBuffers<Entries, List>> collector = {
      buffers,
      top.has_tiles && tiles > buffers.max_tiles && buffers.max_tiles >= top.k,
      {0, 0},
      group.bins + ARGRED_BINS};
  Candidates candidates = {row, top.ties_last, 0, false, buffers.tiles, top.tile_bits, false};
  // The tiles' best are aligned and padded, so wide loads read them all.
  if (collector.among_tiles) {
    candidates.row = ArgredPackedRow<Pointer>{tile_best, row.axes, 0, tiles, tiles};
  }
  candidates.packs = argred_pack_count(candidates.row);
  // A model's likely tokens crowd into a few packs of tiles, whose best alone would estimate badly.
  candidates.quartered =
      collector.among_tiles && ARGRED_PACK_LENGTH >= 4 && 2 * candidates.packs <= ARGRED_THREADS;
  if (candidates.quartered) candidates.packs *= 4;

  ArgredEstimate estimate = {{0, 0}, true};
  if (candidates.row.length > collector.limit()) {
    estimate = argred_estimate(candidates, top.k, collector.limit(), group);
  } else {
    argred_barrier();
  }

  // One loop serves the tiles and then the elements, so that each pass is compiled once.
  ARGRED_NO_UNROLL
  for (;; collector.counter++) {
    collector.floor = ArgredEntry{0, estimate.range.low};
    if (!estimate.tight) {
      collector.floor = argred_threshold(candidates, candidates.row.length, estimate.range, top.k,
                                         collector.limit(), group);
    }
    argred_scan(candidates, collector.floor.key, collector, group.me);
    argred_barrier_for(buffers.entries);
    const uint32_t count = argred_counter_read(collector.counter);
    estimate.tight = count <= collector.limit();
    if (!estimate.tight) continue;
    if (!collector.among_tiles) return count;

    // The tiles' threshold is the next estimate, and a tight one unless it fell among ties.
    collector.among_tiles = false;
    estimate = ArgredEstimate{{collector.floor.key, estimate.range.high}, collector.floor.tie == 0};
    candidates = Candidates{
        row, top.ties_last, count << top.tile_bits, true, buffers.tiles, top.tile_bits, false};
  }
}
