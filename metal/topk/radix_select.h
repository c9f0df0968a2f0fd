// Radix select: finds a threshold entry that k entries, or a few more, are at least as good as.
// The whole threadgroup must call each function here together.
#pragma once

#include "../sort/histogram.h"
#include "candidate_scan.h"

// Keys between which the best k of a whole row lie. The bound holds because k shares of the row, or
// k packs, each have an element that reaches it. Where `tight` is set it comes from the k-th best
// share, and on noise few other elements reach it.
struct ArgredEstimate {
  ArgredKeyRange range;
  bool tight;
};

template <typename Candidates>
ARGRED_FN ArgredEstimate argred_estimate(Candidates candidates, uint32_t k, uint32_t limit,
                                         ArgredGroup group) {
  // Each load that a thread has in flight builds up a share. It leaves out the row's two end packs.
  ArgredWord shares[ARGRED_SCAN_LOADS] = {};
  ArgredKeyRange mine = argred_empty_range();
  uint32_t done = 0;
  ARGRED_NO_UNROLL
  for (; argred_is_long(candidates) &&
         done + ARGRED_SCAN_LOADS * ARGRED_THREADS + 2 <= candidates.packs;
       done += ARGRED_SCAN_LOADS * ARGRED_THREADS) {
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_SCAN_LOADS; i++) {
      const ArgredWord key =
          argred_key_bound(candidates.row, 1 + done + i * ARGRED_THREADS + group.me);
      shares[i] = max(shares[i], key);
      mine = argred_widened(mine, key);
    }
  }
  ARGRED_NO_UNROLL
  for (uint32_t pack = done + group.me; pack < candidates.packs; pack += ARGRED_THREADS) {
    const ArgredWord key =
        ArgredElements::best_key(argred_candidate_pack(candidates, pack == done ? 0u : pack).pack);
    shares[0] = max(shares[0], key);
    mine = argred_widened(mine, key);
  }
  // For a small k, a thread's packs are one share.
  const uint32_t my_shares = done > 0 && 2 * k > ARGRED_THREADS ? ARGRED_SCAN_LOADS : 1u;
  if (my_shares == 1) shares[0] = mine.high;
  ArgredWord least = shares[0];
  ARGRED_UNROLL
  for (uint32_t i = 1; i < ARGRED_SCAN_LOADS; i++)
    least = my_shares > 1 ? min(least, shares[i]) : least;
  if (k <= my_shares * ARGRED_THREADS) mine.low = max(mine.low, least);

  bool tight = 2 * k <= min(candidates.packs, my_shares * ARGRED_THREADS);
  ArgredKeyRange range = argred_group_range(mine, group);
  if (tight) {
    const uint32_t shift = argred_bin_shift(range.high - range.low);
    ARGRED_UNROLL
    for (uint32_t i = 0; i < ARGRED_SCAN_LOADS; i++) {
      if (i < my_shares && group.me < candidates.packs) {
        argred_counter_add(group.bins + uint32_t((shares[i] - range.low) >> shift), 1);
      }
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
    if (key > keys) return;
    const uint32_t tie = uint32_t(entry.tie) - uint32_t(floor.tie);
    const uint32_t upper_bin = ARGRED_HALF_BINS + uint32_t((key - 1) >> key_shift());
    if (key != 0 || tie < ties) {
      argred_counter_add(bins + (key == 0 ? tie >> tie_shift() : upper_bin), 1);
    }
  }
};

// An entry that from k to `limit` of the candidates reach, in a row of `length`. Each round spreads
// the bins over what is left of the window, so noise takes one round and any input takes a few.
template <typename Candidates>
ARGRED_FN ArgredEntry argred_threshold(Candidates candidates, uint32_t length, ArgredKeyRange range,
                                       uint32_t k, uint32_t limit, ArgredGroup group) {
  const ArgredWord keys = (range.high - range.low) >> ArgredElements::padding();
  ArgredWindow window = {{0, range.low}, length, keys, group.bins};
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
