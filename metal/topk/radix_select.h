// Radix select: finds a threshold entry that k entries, or a few more, are at least as good as.
// The whole threadgroup must call each
// function here together.
#pragma once

#include "../sort/histogram.h"
#include "candidate_scan.h"

// Keys between which the best k of a whole row lie. The bound holds because k threads, or k packs,
// each have an element that reaches it. Where `tight` is set it comes from the k-th best thread,
// and on noise few other elements reach it.
struct ArgredEstimate {
  ArgredKeyRange range;
  bool tight;
};

template <typename Candidates>
ARGRED_FN ArgredEstimate argred_estimate(Candidates candidates, uint32_t k, uint32_t limit,
                                         ArgredGroup group) {
  ArgredKeyRange mine = argred_empty_range();
  ARGRED_NO_UNROLL
  for (uint32_t pack = group.me; pack < candidates.packs; pack += ARGRED_THREADS) {
    mine = argred_widened(mine,
                          ArgredElements::best_key(argred_candidate_pack(candidates, pack).pack));
  }
  bool tight = 2 * k <= min(candidates.packs, uint32_t(ARGRED_THREADS));
  if (k <= ARGRED_THREADS) mine.low = max(mine.low, mine.high);
  ArgredKeyRange range = argred_group_range(mine, group);
  if (tight) {
    const uint32_t shift = argred_bin_shift(range.high - range.low);
    if (group.me < candidates.packs) {
      argred_counter_add(group.bins + uint32_t((mine.high - range.low) >> shift), 1);
    }
    const ArgredBin bin = argred_find_bin(k, group);
    range.low += ArgredWord(bin.number) << shift;
    tight = bin.above + bin.count <= limit;
  }
  return {{k <= candidates.packs ? range.low : ArgredWord(0), range.high}, tight};
}

#define ARGRED_HALF_BINS (ARGRED_BINS / 2)

// Counts the entries among which the k-th best is still sought. Those with the floor's own key go
// by tie into the lower bins, since a mask or a tie often puts most of a row there. Those with one
// of the next `keys` keys go into the upper bins.
struct ArgredWindow {
  ArgredEntry floor;
  uint32_t ties;
  ArgredWord keys;
  ARGRED_THREADGROUP ArgredCounter* bins;

  ARGRED_FN uint32_t tie_shift() const ARGRED_THREAD {
    return argred_bit_length((ties - 1) / ARGRED_HALF_BINS);
  }
  ARGRED_FN uint32_t key_shift() const ARGRED_THREAD {
    return argred_bit_length(keys / ARGRED_HALF_BINS);
  }

  ARGRED_FN void take(ArgredEntry entry, uint32_t) const ARGRED_THREAD {
    const ArgredWord key = (entry.key - floor.key) >> ArgredElements::padding();
    const uint32_t tie = uint32_t(entry.tie) - uint32_t(floor.tie);
    const uint32_t upper_bin = ARGRED_HALF_BINS + uint32_t((key - 1) >> key_shift());
    if (key == 0 ? tie < ties : key <= keys) {
      argred_counter_add(bins + (key == 0 ? tie >> tie_shift() : upper_bin), 1);
    }
  }
};

// An entry that from k to `limit` of the candidates' entries reach. Each round spreads the bins
// over what is left of the window, so noise takes one round and any input takes a few.
template <typename Candidates>
ARGRED_FN ArgredEntry argred_threshold(Candidates candidates, ArgredKeyRange range, uint32_t k,
                                       uint32_t limit, ArgredGroup group) {
  const ArgredWord keys = (range.high - range.low) >> ArgredElements::padding();
  ArgredWindow window = {{0, range.low}, candidates.row.length, keys, group.bins};
  uint32_t above = 0;
  ARGRED_NO_UNROLL
  for (bool done = false; !done;) {
    argred_scan(candidates, window.floor.key, window, group.me);
    const ArgredBin bin = argred_find_bin(k - above, group);
    if (bin.number < ARGRED_HALF_BINS) {
      const uint32_t rise = bin.number << window.tie_shift();
      window.floor.tie += rise;
      window.ties = min(window.ties - rise, 1u << window.tie_shift());
      window.keys = 0;
    } else {
      const ArgredWord rise = (ArgredWord(bin.number - ARGRED_HALF_BINS) << window.key_shift()) + 1;
      window.floor.key += rise << ArgredElements::padding();
      window.keys = min(window.keys - rise, (ArgredWord(1) << window.key_shift()) - 1);
    }
    above += bin.above;
    done = above + bin.count <= limit;
  }
  return window.floor;
}
