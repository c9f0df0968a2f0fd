// Radix select: an entry that k others, or a few more, reach. The whole threadgroup must call each
// function here together.

#include "bins.h"
#include "pool.h"

// Keys between which the best k of a whole row lie. The bound holds because k threads, or k packs,
// each have an element that reaches it. Where `tight` is set it comes from the k-th best thread,
// and on noise few other elements reach it.
struct ArgredEstimate {
  ArgredKeyRange range;
  bool tight;
};

template <typename Pool>
ARGRED_FN ArgredEstimate argred_estimate(Pool pool, uint32_t k, ArgredGroup group) {
  ArgredKeyRange mine = argred_empty_range();
  ARGRED_NO_UNROLL
  for (uint32_t pack = group.me; pack < pool.packs; pack += ARGRED_THREADS) {
    mine = argred_widened(mine, ArgredElements::best_key(argred_draw(pool, pack).pack));
  }
  const bool tight = 2 * k <= min(pool.packs, uint32_t(ARGRED_THREADS));
  if (k <= ARGRED_THREADS) mine.low = max(mine.low, mine.high);
  ArgredKeyRange range = argred_group_range(mine, group);
  if (tight) {
    const uint32_t shift = argred_bin_shift(range.high - range.low);
    if (group.me < pool.packs) {
      argred_counter_add(group.bins + uint32_t((mine.high - range.low) >> shift), 1);
    }
    range.low += ArgredWord(argred_find_bin(k, group).number) << shift;
  }
  return {{k <= pool.packs ? range.low : ArgredWord(0), range.high}, tight};
}

// Counts the entries among which the k-th best is still sought: keys from floor.key to floor.key +
// span or, once the key is settled, ties from floor.tie to floor.tie + span.
struct ArgredWindow {
  ArgredEntry floor;
  ArgredWord span;
  bool key_is_settled;
  uint32_t shift;
  ARGRED_THREADGROUP ArgredCounter* bins;

  ARGRED_FN void take(ArgredEntry entry, uint32_t) const ARGRED_THREAD {
    const ArgredWord by_key = entry.key - floor.key;
    const ArgredWord offset = key_is_settled ? entry.tie - floor.tie : by_key;
    if (offset <= span && (by_key == 0 || !key_is_settled)) {
      argred_counter_add(bins + uint32_t(offset >> shift), 1);
    }
  }
};

// An entry that from k to `limit` of the pool's entries reach. Each round spreads the bins over
// what is left of the window, so noise takes one round and any input takes a few.
template <typename Pool>
ARGRED_FN ArgredEntry argred_threshold(Pool pool, ArgredKeyRange range, uint32_t k, uint32_t limit,
                                       ArgredGroup group) {
  ArgredWindow window = {{0, range.low}, range.high - range.low, false, 0, group.bins};
  uint32_t above = 0;
  ARGRED_NO_UNROLL
  for (bool done = false; !done;) {
    if (!window.key_is_settled && window.span >> ArgredElements::padding() == 0) {
      window.key_is_settled = true;
      window.span = pool.row.length - 1;
    }
    window.shift = argred_bin_shift(window.span);
    argred_pour(pool, window.floor.key, window, group.me);

    const ArgredBin bin = argred_find_bin(k - above, group);
    const ArgredWord rise = ArgredWord(bin.number) << window.shift;
    window.floor.tie += window.key_is_settled ? rise : ArgredWord(0);
    window.floor.key += window.key_is_settled ? ArgredWord(0) : rise;
    window.span = min(window.span - rise, (ArgredWord(1) << window.shift) - 1);
    above += bin.above;
    done = above + bin.count <= limit;
  }
  return window.floor;
}
