// Gathers the best k entries of a row, and perhaps a few more, in no order.
#pragma once

#include "threshold.h"

// Where a selection puts what it finds, in threadgroup memory or on the device, and how much.
template <typename Entries, typename List>
struct ArgredRoom {
  Entries entries;
  uint32_t max_entries;
  List tiles;
  uint32_t max_tiles;
};

typedef ArgredRoom<ARGRED_THREADGROUP ArgredEntry*, ARGRED_THREADGROUP uint32_t*> ArgredSharedRoom;

// It lists no more tiles than k needs, since each of them is read.
ARGRED_FN ArgredSharedRoom argred_shared_room(ARGRED_THREADGROUP ArgredEntry* entries,
                                              ARGRED_THREADGROUP uint32_t* tiles, uint32_t k) {
  return {entries, ARGRED_THREADS * ARGRED_ITEMS, tiles,
          min(argred_with_slack(k), uint32_t(ARGRED_MAX_TILES))};
}

// Counts the entries that reach `floor`, and keeps them while there is room.
template <typename Room>
struct ArgredCollector {
  Room room;
  bool among_tiles;
  ArgredEntry floor;
  ARGRED_THREADGROUP ArgredCounter* counter;

  ARGRED_FN uint32_t limit() const ARGRED_THREAD {
    return among_tiles ? room.max_tiles : room.max_entries;
  }
  ARGRED_FN void take(ArgredEntry entry, uint32_t index) const ARGRED_THREAD {
    if (argred_better(floor, entry)) return;
    const uint32_t slot = argred_counter_add(counter, 1);
    if (slot >= limit()) return;
    if (among_tiles) {
      room.tiles[slot] = index;
    } else {
      room.entries[slot] = entry;
    }
  }
};

// Leaves from k to room.max_entries entries that include the best k, and returns their number. If
// top.flags is set, it first selects among tiles of 2^top.bits packs, by their best elements.
// The whole threadgroup must call this together.
template <typename Pointer, typename Entries, typename List>
ARGRED_FN uint32_t argred_select(ArgredPackedRow<Pointer> row, Pointer tile_best,
                                 ArgredSettings top, ArgredRoom<Entries, List> room,
                                 ArgredGroup group) {
  typedef ArgredPool<Pointer, List> Pool;
  argred_clear_bins(group);
  const uint32_t tiles = ((argred_pack_count(row) - 1) >> top.bits) + 1;
  ArgredCollector<ArgredRoom<Entries, List>> collector = {
      room, top.flags != 0 && tiles > room.max_tiles, {0, 0}, group.bins + ARGRED_BINS};
  Pool pool = {row, top.ties_last, 0, false, room.tiles, top.bits, false};
  // The tiles' best are aligned and padded, so wide loads read them all.
  if (collector.among_tiles) {
    pool.row = ArgredPackedRow<Pointer>{tile_best, row.axes, 0, tiles, tiles};
  }
  pool.packs = argred_pack_count(pool.row);
  // A model's likely tokens crowd into a few packs of tiles, whose best alone would estimate badly.
  pool.quartered =
      collector.among_tiles && ARGRED_PACK_LENGTH >= 4 && 2 * pool.packs <= ARGRED_THREADS;
  if (pool.quartered) pool.packs *= 4;

  ArgredEstimate estimate = {{0, 0}, true};
  if (pool.row.length > collector.limit()) {
    estimate = argred_estimate(pool, top.k, collector.limit(), group);
  } else {
    argred_barrier();
  }

  // One loop serves the tiles and then the elements, so that each pass is compiled once.
  ARGRED_NO_UNROLL
  for (;; collector.counter++) {
    collector.floor = ArgredEntry{0, estimate.range.low};
    if (!estimate.tight) {
      collector.floor = argred_threshold(pool, estimate.range, top.k, collector.limit(), group);
    }
    argred_pour(pool, collector.floor.key, collector, group.me);
    argred_barrier_for(room.entries);
    const uint32_t count = argred_counter_read(collector.counter);
    estimate.tight = count <= collector.limit();
    if (!estimate.tight) continue;
    if (!collector.among_tiles) return count;

    // The tiles' threshold is the next estimate, and a tight one unless it fell among ties.
    collector.among_tiles = false;
    estimate = ArgredEstimate{{collector.floor.key, estimate.range.high}, collector.floor.tie == 0};
    pool = Pool{row, top.ties_last, count << top.bits, true, room.tiles, top.bits, false};
  }
}
