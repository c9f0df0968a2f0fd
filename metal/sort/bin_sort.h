// The last step of a selection: sorting what it left in threadgroup memory.
#pragma once

#include "counting_sort.h"
#include "histogram.h"
#include "merge_sort.h"

// Each entry is compared with the others in its bin, so a fuller bin than this makes merging
// faster.
#define ARGRED_CROWDED_BIN 64

// How far an entry lies above the lowest key. The tie counts where there is room for it, which
// spreads the equal keys of a narrow dtype over several bins.
ARGRED_FN uint64_t argred_height(ArgredEntry entry, ArgredWord low, uint32_t tie_bits) {
  const uint64_t steps = (entry.key - low) >> ArgredElements::padding();
  return sizeof(ArgredWord) == 8 ? steps : steps << tie_bits | entry.tie;
}

// Deals the entries into bins and counts within each. It gives up, with the entries untouched, if
// a bin is crowded.
ARGRED_FN bool argred_sort_by_bins(ARGRED_THREADGROUP ArgredEntry* entries, uint32_t count,
                                   uint32_t length, ArgredGroup group) {
  ARGRED_THREADGROUP ArgredCounter* crowded = group.bins + (ARGRED_BINS + ARGRED_COUNTERS - 1);
  ArgredItems items;
  ArgredKeyRange range = argred_empty_range();
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    items.entries[i] = entries[min(i * ARGRED_THREADS + group.me, count - 1)];
    range = argred_widened(range, items.entries[i].key);
  }
  range = argred_group_range(range, group);
  const uint32_t tie_bits = argred_bit_length(length - 1);
  const ArgredEntry highest = {length - 1, range.high};
  const uint32_t shift = argred_bin_shift(argred_height(highest, range.low, tie_bits));

  uint32_t bins[ARGRED_ITEMS] = {}, places[ARGRED_ITEMS] = {};
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    if (i * ARGRED_THREADS + group.me >= count) break;
    bins[i] = uint32_t(argred_height(items.entries[i], range.low, tie_bits) >> shift);
    places[i] = argred_counter_add(group.bins + bins[i], 1);
    if (places[i] == ARGRED_CROWDED_BIN) argred_counter_write(crowded, 1);
  }
  ArgredTally tally = argred_tally(group);
  if (argred_counter_read(crowded) != 0) return false;

  // Each bin now holds where its entries start.
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_BINS_A_THREAD; i++) {
    argred_counter_write(group.bins + (tally.highest - i), tally.above);
    tally.above += tally.counts[i];
  }
  argred_barrier();
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    if (i * ARGRED_THREADS + group.me >= count) break;
    entries[argred_counter_read(group.bins + bins[i]) + places[i]] = items.entries[i];
  }
  argred_barrier();
  // Taking the entries in their new order gives neighbouring lanes bins of the same size.
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    if (i * ARGRED_THREADS + group.me >= count) break;
    items.entries[i] = entries[i * ARGRED_THREADS + group.me];
    const uint32_t bin = uint32_t(argred_height(items.entries[i], range.low, tie_bits) >> shift);
    const uint32_t end = bin > 0 ? argred_counter_read(group.bins + (bin - 1)) : count;
    places[i] = argred_counter_read(group.bins + bin);
    ARGRED_NO_UNROLL
    for (uint32_t other = places[i]; other < end; other++) {
      places[i] += argred_better(entries[other], items.entries[i]) ? 1u : 0u;
    }
  }
  argred_barrier();
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    if (i * ARGRED_THREADS + group.me < count) entries[places[i]] = items.entries[i];
  }
  argred_barrier();
  return true;
}

// The whole threadgroup must call this together, with a barrier behind the last write of an entry.
// On an H100, 2300 entries of noise take a third as long by bins as by merging.
ARGRED_FN void argred_sort(ARGRED_THREADGROUP ArgredEntry* entries, uint32_t count, uint32_t length,
                           ArgredGroup group) {
  if (argred_are_few(count)) {
    argred_sort_by_counting(entries, count, group.me);
  } else if (!argred_sort_by_bins(entries, count, length, group)) {
    argred_sort_by_merging(entries, count, group.me);
  }
}
