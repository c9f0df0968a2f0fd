// A histogram in threadgroup memory. The whole threadgroup must call each function here together.
#pragma once

#include "../common/teams.h"
#include "entries.h"

#define ARGRED_BIN_BITS 10
#define ARGRED_BINS (1 << ARGRED_BIN_BITS)
#define ARGRED_BINS_A_THREAD (ARGRED_BINS / ARGRED_THREADS)
#define ARGRED_SIMDGROUPS (ARGRED_THREADS / ARGRED_SIMD_SIZE)

// A threadgroup's shared memory, and one thread's place in it.
struct ArgredGroup {
  ARGRED_THREADGROUP ArgredCounter* bins;  // ARGRED_BINS, all zero between rounds
  ARGRED_THREADGROUP ArgredWord* words;    // two a simdgroup
  ARGRED_THREADGROUP uint32_t* counts;     // one a simdgroup, and three more
  uint32_t simdgroup;
  uint32_t lane;
  uint32_t me;
};

// Counters behind the bins: a selection has one for a guess and one for an exact threshold, among
// tiles and then among elements, and the sort has the last.
#define ARGRED_COUNTERS 5

// Needs a barrier behind it.
ARGRED_FN void argred_clear_bins(ArgredGroup group) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_BINS; i += ARGRED_THREADS) {
    argred_counter_write(group.bins + (i + group.me), 0);
  }
  if (group.me < ARGRED_COUNTERS) argred_counter_write(group.bins + ARGRED_BINS + group.me, 0);
}

struct ArgredKeyRange {
  ArgredWord low;
  ArgredWord high;
};

ARGRED_FN ArgredKeyRange argred_empty_range() { return {~ArgredWord(0), 0}; }

ARGRED_FN ArgredKeyRange argred_widened(ArgredKeyRange range, ArgredWord key) {
  return {min(range.low, key), max(range.high, key)};
}

ARGRED_FN ArgredKeyRange argred_group_range(ArgredKeyRange mine, ArgredGroup group) {
  const ArgredWord inverse_low = argred_simd_max(~mine.low), high = argred_simd_max(mine.high);
  if (group.lane == 0) {
    group.words[2 * group.simdgroup] = inverse_low;
    group.words[2 * group.simdgroup + 1] = high;
  }
  argred_barrier();
  const uint32_t slot = 2 * (group.lane % ARGRED_SIMDGROUPS);
  const ArgredWord low = ~argred_simd_max(group.words[slot]);
  return {low, argred_simd_max(group.words[slot + 1])};
}

// With bins 2^shift wide, offsets from 0 to `span` all have a bin.
template <typename Offset>
ARGRED_FN uint32_t argred_bin_shift(Offset span) {
  return argred_bit_length(span >> ARGRED_BIN_BITS);
}

// The sum of `mine` over the threads before this one.
ARGRED_FN uint32_t argred_count_before(uint32_t mine, ArgredGroup group) {
  const uint32_t through_me = argred_simd_running_sum(mine);
  if (group.lane == ARGRED_SIMD_SIZE - 1) group.counts[group.simdgroup] = through_me;
  argred_barrier();
  return through_me - mine +
         argred_simd_sum(group.lane < group.simdgroup ? group.counts[group.lane] : 0u);
}

// The bins that one thread tallies, from the highest down.
struct ArgredTally {
  uint32_t highest;
  uint32_t above;  // entries in all higher bins
  uint32_t total;
  uint32_t counts[ARGRED_BINS_A_THREAD];
};

// Waits for the bins to fill, counts them and empties them.
ARGRED_FN ArgredTally argred_tally(ArgredGroup group) {
  ArgredTally tally = {ARGRED_BINS - 1 - group.me * ARGRED_BINS_A_THREAD, 0, 0, {}};
  argred_barrier();
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_BINS_A_THREAD; i++) {
    tally.counts[i] = argred_counter_read(group.bins + (tally.highest - i));
    argred_counter_write(group.bins + (tally.highest - i), 0);
    tally.total += tally.counts[i];
  }
  tally.above = argred_count_before(tally.total, group);
  return tally;
}

struct ArgredBin {
  uint32_t number;
  uint32_t above;
  uint32_t count;
};

// Tallies the bins, and finds that of the `wanted`-th entry from the top.
ARGRED_FN ArgredBin argred_find_bin(uint32_t wanted, ArgredGroup group) {
  ArgredTally tally = argred_tally(group);
  ARGRED_THREADGROUP uint32_t* found = group.counts + ARGRED_SIMDGROUPS;
  if (tally.above < wanted && tally.above + tally.total >= wanted) {
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_BINS_A_THREAD; i++) {
      if (tally.above < wanted) {
        found[0] = tally.highest - i;
        found[1] = tally.above;
        found[2] = tally.counts[i];
      }
      tally.above += tally.counts[i];
    }
  }
  argred_barrier();
  return {found[0], found[1], found[2]};
}
