// Radix select by a threadgroup of ARGRED_THREADS: an entry that k others, or a few more, reach.

#include "entries.h"
#include "packed_row.h"
#include "traversal.h"

#define ARGRED_BIN_BITS 10
#define ARGRED_BINS (1 << ARGRED_BIN_BITS)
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

// The packs of a row that are still in the running: all of them, or those of some listed tiles.
template <typename Pointer, typename List>
struct ArgredPool {
  ArgredPackedRow<Pointer> row;
  bool ties_last;
  uint32_t packs;
  bool listed;
  List tiles;
  uint32_t tile_bits;  // a tile has 2^tile_bits packs
};

template <typename Pool>
ARGRED_FN ArgredRowPack argred_draw(Pool pool, uint32_t pack) {
  if (pool.listed) {
    const uint32_t tile = pool.tiles[pack >> pool.tile_bits];
    pack = tile << pool.tile_bits | (pack & ((1u << pool.tile_bits) - 1));
  }
  return argred_load_pack(pool.row, pack);
}

template <typename Pool>
ARGRED_FN ArgredEntry argred_entry(Pool pool, ArgredRowPack item, int place) {
  return {argred_mirror(item.first + place, pool.row.length, pool.ties_last),
          ArgredElements::key(argred_element(item.pack, place))};
}

// A place outside the row has a tie outside it too.
template <typename Pool>
ARGRED_FN bool argred_is_real(Pool pool, ArgredEntry entry) {
  return entry.tie < pool.row.length;
}

// Every pass over a pool keeps two loads in flight: more would not fit the instruction cache.
template <typename Reader>
ARGRED_FN Reader argred_pass(Reader reader, ArgredGroup group) {
  return argred_visit<2>(reader, group.me, reader.pool.packs, ARGRED_THREADS);
}

struct ArgredKeyRange {
  ArgredWord low;
  ArgredWord high;
};

template <typename Pool>
struct ArgredRangeReader {
  typedef ArgredRowPack Item;
  Pool pool;
  ArgredKeyRange range;  // of the best keys of this thread's packs

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_draw(pool, pack); }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD {
    const ArgredWord key = ArgredElements::best_key(item.pack);
    range = {min(range.low, key), max(range.high, key)};
  }
};

// Keys between which the best k of a whole row lie. If k threads each hold a key of at least x, or
// k packs do, then so does the k-th best element.
template <typename Pool>
ARGRED_FN ArgredKeyRange argred_key_range(Pool pool, uint32_t k, ArgredGroup group) {
  const ArgredRangeReader<Pool> reader = {pool, {~ArgredWord(0), 0}};
  const ArgredKeyRange mine = argred_pass(reader, group).range;
  const ArgredWord low = k <= ARGRED_THREADS ? max(mine.low, mine.high) : mine.low;
  const ArgredWord inverse_low = argred_simd_max(~low), high = argred_simd_max(mine.high);
  if (group.lane == 0) {
    group.words[2 * group.simdgroup] = inverse_low;
    group.words[2 * group.simdgroup + 1] = high;
  }
  argred_barrier();
  const uint32_t slot = 2 * (group.lane % ARGRED_SIMDGROUPS);
  const ArgredWord lowest = ~argred_simd_max(group.words[slot]);
  return {k <= pool.packs ? lowest : ArgredWord(0), argred_simd_max(group.words[slot + 1])};
}

// The entries among which the k-th best is still sought: keys from floor.key to floor.key + span
// or, once the key is settled, ties from floor.tie to floor.tie + span.
struct ArgredWindow {
  ArgredEntry floor;
  ArgredWord span;
  bool key_is_settled;
  uint32_t shift;  // a bin is 2^shift wide
};

template <typename Pool>
struct ArgredHistogramReader {
  typedef ArgredRowPack Item;
  Pool pool;
  ArgredWindow window;
  ARGRED_THREADGROUP ArgredCounter* bins;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_draw(pool, pack); }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD {
    if (ArgredElements::best_key(item.pack) < window.floor.key) return;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const ArgredEntry entry = argred_entry(pool, item, place);
      const ArgredWord by_key = entry.key - window.floor.key;
      const ArgredWord offset = window.key_is_settled ? entry.tie - window.floor.tie : by_key;
      const bool inside = offset <= window.span && (by_key == 0 || !window.key_is_settled);
      if (inside && argred_is_real(pool, entry)) {
        argred_counter_add(bins + uint32_t(offset >> window.shift), 1);
      }
    }
  }
};

struct ArgredBin {
  uint32_t number;
  uint32_t above;  // entries in higher bins
  uint32_t count;
};

// Finds the bin of the `wanted`-th entry from the top, and empties the bins.
ARGRED_FN ArgredBin argred_find_bin(uint32_t wanted, ArgredGroup group) {
  const uint32_t highest = ARGRED_BINS - 1 - group.me * (ARGRED_BINS / ARGRED_THREADS);
  uint32_t counts[ARGRED_BINS / ARGRED_THREADS];
  uint32_t total = 0;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_BINS / ARGRED_THREADS; i++) {
    counts[i] = argred_counter_read(group.bins + (highest - i));
    argred_counter_clear(group.bins + (highest - i));
    total += counts[i];
  }
  const uint32_t through_me = argred_simd_running_sum(total);
  if (group.lane == ARGRED_SIMD_SIZE - 1) group.counts[group.simdgroup] = through_me;
  argred_barrier();

  ARGRED_THREADGROUP uint32_t* found = group.counts + ARGRED_SIMDGROUPS;
  uint32_t above = argred_simd_sum(group.lane < group.simdgroup ? group.counts[group.lane] : 0u);
  above += through_me - total;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_BINS / ARGRED_THREADS; i++) {
    if (above < wanted && above + counts[i] >= wanted) {
      found[0] = highest - i;
      found[1] = above;
      found[2] = counts[i];
    }
    above += counts[i];
  }
  argred_barrier();
  return {found[0], found[1], found[2]};
}

// An entry that from k to `limit` of the pool's entries reach. Each round spreads the bins over
// what is left of the window, so noise takes one round and any input takes a few.
template <typename Pool>
ARGRED_FN ArgredEntry argred_threshold(Pool pool, ArgredKeyRange range, uint32_t k, uint32_t limit,
                                       ArgredGroup group) {
  ArgredWindow window = {{0, range.low}, range.high - range.low, false, 0};
  uint32_t above = 0;
  ARGRED_NO_UNROLL
  for (bool done = false; !done;) {
    if (!window.key_is_settled && window.span >> ArgredElements::padding() == 0) {
      window.key_is_settled = true;
      window.span = pool.row.length - 1;
    }
    window.shift = argred_bit_length(window.span >> ARGRED_BIN_BITS);
    const ArgredHistogramReader<Pool> reader = {pool, window, group.bins};
    argred_pass(reader, group);
    argred_barrier();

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
