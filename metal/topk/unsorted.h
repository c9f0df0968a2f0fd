// The best k of a row whose keys fit in a threadgroup's registers, in an order that depends on
// nothing but the row. Nothing is sorted: an exact threshold says which elements they are.
#pragma once

#include "held_keys.h"
#include "radix_select.h"

// A thread's share of a row: elements me, me + ARGRED_THREADS and so on.
struct ArgredHeldRow {
  ArgredHeldKeys keys;
  uint32_t length;
  bool ties_last;
};

// As the scan of candidates, but `sink` must itself turn away the keys that are too low.
template <typename Sink>
ARGRED_FN Sink argred_scan(ArgredHeldRow held, ArgredWord, Sink sink, uint32_t me) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    const uint32_t index = i * ARGRED_THREADS + me;
    if (index < held.length)
      sink.take({argred_mirror(index, held.length, held.ties_last), held.keys.at[i]}, index);
  }
  return sink;
}

// One bit for each of a thread's elements that reaches `floor`.
struct ArgredChosenItems {
  ArgredEntry floor;
  uint32_t items;
  uint32_t count;

  ARGRED_FN void take(ArgredEntry entry, uint32_t index) ARGRED_THREAD {
    if (argred_better(floor, entry)) return;
    items |= 1u << index / ARGRED_THREADS;
    count++;
  }
};

// Leaves the indices of the best k in `chosen`. The whole threadgroup must call this together.
ARGRED_FN void argred_choose_unsorted(ArgredHeldRow held, uint32_t k,
                                      ARGRED_THREADGROUP uint16_t* chosen, ArgredGroup group) {
  argred_clear_bins(group);
  ArgredKeyRange range = argred_empty_range();
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) range = argred_widened(range, held.keys.at[i]);
  range = argred_group_range(range, group);
  const ArgredChosenItems none = {argred_threshold(held, held.length, range, k, k, group), 0, 0};
  ArgredChosenItems mine = argred_scan(held, 0, none, group.me);
  uint32_t place = argred_count_before(mine.count, group);
  ARGRED_NO_UNROLL
  for (; mine.items != 0; mine.items &= mine.items - 1) {
    chosen[place++] = uint16_t(argred_trailing_zeros(mine.items) * ARGRED_THREADS + group.me);
  }
  argred_barrier();
}
