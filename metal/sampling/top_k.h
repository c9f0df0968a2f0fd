// The sampler's top_k. The whole threadgroup must call argred_kth together.
#pragma once

#include "../sort/counting_sort.h"
#include "../topk/select.h"
#include "candidates.h"

// Some of a row's entries, in threadgroup memory.
struct ArgredList {
  ARGRED_THREADGROUP ArgredEntry* entries;
  uint32_t count;
  uint32_t length;  // of the row
  bool ties_last;
};

template <typename Sink>
ARGRED_FN Sink argred_scan(ArgredList list, ArgredWord, Sink sink, uint32_t me) {
  ARGRED_NO_UNROLL
  for (uint32_t i = me; i < list.count; i += ARGRED_THREADS) {
    const ArgredEntry entry = list.entries[i];
    sink.take(entry, argred_mirror(entry.tie, list.length, list.ties_last));
  }
  return sink;
}

struct ArgredRangeOfKeys {
  ArgredKeyRange range;

  ARGRED_FN void take(ArgredEntry entry, uint32_t) ARGRED_THREAD {
    range = argred_widened(range, entry.key);
  }
};

struct ArgredPackBinner {
  ArgredWindow window;

  ARGRED_FN void take(ArgredRowPack item) ARGRED_THREAD {
    window.take({item.first / ARGRED_PACK_LENGTH, ArgredElements::best_key(item.pack)}, 0);
  }
};

// Lets argred_threshold rank the packs of a row, each by its best key.
template <typename Pointer>
ARGRED_FN void argred_scan(ArgredPackedRow<Pointer> row, ArgredWord, ArgredWindow window,
                           uint32_t me) {
  argred_visit_packs(argred_whole_row(row, false), ArgredPackBinner{window}, me, ~0u);
}

struct ArgredKth {
  ArgredEntry floor;  // exactly k entries reach it, and its key is at most the k-th's
  ArgredWord best;    // the row's best key
  ArgredList list;    // those k and perhaps more. Past ARGRED_LISTED_K it may be empty.
};

// `best_key` is the row's, and is read only if k is over ARGRED_LISTED_K.
template <typename Pointer>
ARGRED_FN ArgredKth argred_kth(ArgredTiledRow<Pointer> tiled, uint32_t k, bool ties_last,
                               ArgredWord best_key, ArgredSharedBuffers buffers,
                               ArgredGroup group) {
  const uint32_t length = tiled.row.length;
  ArgredList list = {buffers.entries, 0, length, ties_last};
  argred_barrier();
  if (k > ARGRED_LISTED_K) {
    const auto candidates = argred_whole_row(tiled.row, ties_last);
    argred_clear_bins(group);
    argred_barrier();
    ArgredKeyRange range = {0, best_key};
    // What k packs reach, k tokens do. A pass over packs is cheap, and this bound spares the later
    // passes nearly every token.
    if (k <= candidates.packs) {
      range.low = argred_threshold(tiled.row, candidates.packs, range, k, k + k / 8, group).key;
    }
    const ArgredCollector<ArgredSharedBuffers> collector = {
        buffers, false, {0, range.low}, group.bins + ARGRED_BINS};
    if (k + k / 8 <= buffers.max_entries) argred_scan(candidates, range.low, collector, group.me);
    argred_barrier();
    const uint32_t count = argred_counter_read(collector.counter);
    if (count < k || count > buffers.max_entries) {
      return {argred_threshold(candidates, length, range, k, k, group), range.high, list};
    }
    list.count = count;
  } else {
    // Once k is most of the tiles, each further one that is listed brings many tokens with it.
    const bool is_small = k <= ARGRED_SELECTED_K;
    const ArgredTopK top = {k, length, ties_last, is_small || 3 * k <= 2 * tiled.tiles,
                            argred_trailing_zeros(ARGRED_TILE_PACKS)};
    buffers = argred_shared_buffers(buffers.entries, buffers.tiles, is_small ? k : k - k / 4);
    list.count = argred_select(tiled.row, tiled.best, top, buffers, group);
  }
  if (argred_are_few(list.count)) {
    argred_sort_by_counting(list.entries, list.count, group.me);
    list.count = k;
    return {list.entries[k - 1], list.entries[0].key, list};
  }
  const ArgredRangeOfKeys none = {argred_empty_range()};
  const ArgredKeyRange range =
      argred_group_range(argred_scan(list, 0, none, group.me).range, group);
  return {argred_threshold(list, length, range, k, k, group), range.high, list};
}
