// Sorts up to ARGRED_ITEMS entries a thread in threadgroup memory, in a time that does not depend
// on their values. An odd ARGRED_ITEMS keeps neighbouring threads in different memory banks.
#pragma once

#include "thread_sort.h"

// The entries from `skipped` on of the merge of the sorted runs [start, middle) and [middle, end).
template <typename Entries>
ARGRED_FN ArgredItems argred_merge_items(Entries entries, uint32_t start, uint32_t middle,
                                         uint32_t end, uint32_t skipped) {
  // A binary search finds how many of the skipped entries come from each run.
  uint32_t left = start + skipped - min(skipped, end - middle);
  uint32_t bound = min(start + skipped, middle);
  const uint32_t sum = start + middle + skipped;
  ARGRED_NO_UNROLL
  while (left < bound) {
    const uint32_t probe = (left + bound) / 2;
    const bool goes_first = argred_better(entries[probe], entries[sum - 1 - probe]);
    left = goes_first ? probe + 1 : left;
    bound = goes_first ? bound : probe;
  }
  uint32_t right = sum - left;
  ArgredEntry a = entries[min(left, end - 1)], b = entries[min(right, end - 1)];
  ArgredItems items;
  ARGRED_UNROLL
  for (int i = 0; i < ARGRED_ITEMS; i++) {
    const bool from_left = right >= end || (left < middle && argred_better(a, b));
    items.entries[i] = argred_choose(from_left, a, b);
    left += from_left ? 1u : 0u;
    right += from_left ? 0u : 1u;
    const ArgredEntry next = entries[min(from_left ? left : right, end - 1)];
    a = argred_choose(from_left, next, a);
    b = argred_choose(from_left, b, next);
  }
  return items;
}

// The whole threadgroup must call this together, with a barrier behind the last write of an entry.
ARGRED_FN void argred_sort_by_merging(ARGRED_THREADGROUP ArgredEntry* entries, uint32_t count,
                                      uint32_t me) {
  const uint32_t first = me * ARGRED_ITEMS;
  ArgredItems items = {};
  if (first < count) {
    // The zeros past the end sort last, and are the same as any real entry that they tie with.
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
      if (first + i < count) items.entries[i] = entries[first + i];
    }
    items = argred_thread_sort(items);
  }
  // A run is the items of some threads, twice as many each time.
  ARGRED_NO_UNROLL
  for (uint32_t threads = 1;; threads *= 2) {
    if (first < count) {
      ARGRED_UNROLL
      for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
        // Past `count`, items are stale copies, and with lengths what lies there is padding.
        if (!ARGRED_LENGTHS || first + i < count) entries[first + i] = items.entries[i];
      }
    }
    argred_barrier();
    const uint32_t run = threads * ARGRED_ITEMS;
    if (run >= count) return;
    const uint32_t start = (me & ~(2 * threads - 1)) * ARGRED_ITEMS;
    if (first < count) {
      items = argred_merge_items(entries, start, min(start + run, count),
                                 min(start + 2 * run, count), first - start);
    }
    argred_barrier();
  }
}
