// The k-th greatest of some keys, by bisection. Counting needs no branch and moves nothing.
#pragma once

#include "../simd/vector.h"
#include "shortlist.h"

namespace argred {
namespace {

// Fills the last vector with keys that are above nothing, as the functions below require.
template <typename Key>
ARGRED_FN void pad(Key* keys, int64_t count) {
  store(keys + count, Vector<Key>{});
}

template <typename Key>
ARGRED_FN int64_t count_above(const Key* keys, int64_t count, Key bar) {
  Vector<Key> above = {};
  for (int64_t i = 0; i < count; i += kLanes<Key>) {
    above = count_where(above, load<Vector<Key>>(keys + i) > bar);
  }
  return int64_t(sum_of_lanes<Key>(above));
}

// Moves `low` and `high` in to the nearest keys. There must be one between them.
template <typename Key>
ARGRED_FN void tighten(const Key* keys, int64_t count, Key& low, Key& high) {
  // Complemented distances. Those of keys on the wrong side wrap around, and lose.
  Vector<Key> from_low = {}, from_high = {};
  for (int64_t i = 0; i < count; i += kLanes<Key>) {
    const auto some = load<Vector<Key>>(keys + i);
    from_low = greater_of(from_low, Key(low - 1) - some);
    from_high = greater_of(from_high, some - Key(high + 1));
  }
  low += ~greatest_lane<Key>(from_low);
  high -= ~greatest_lane<Key>(from_high);
}

// The k-th greatest key, or a value that from k to `most` keys reach, but never less than `bar`.
template <typename Key>
__attribute__((noinline)) Key cutoff(const Key* keys, int64_t count, int64_t k, int64_t most,
                                     Key bar) {
  int64_t reach_low = count_above(keys, count, bar), pass_high = 0;
  if (reach_low < k) return bar;
  Key low = bar + 1, high = ~Key(0);
  tighten(keys, count, low, high);
  while (low < high && reach_low > most) {
    const Key middle = low + (high - low) / 2;
    const int64_t above = count_above(keys, count, middle);
    const bool empty_half = above == reach_low || above == pass_high;
    if (above >= k) {
      low = middle + 1;
      reach_low = above;
    } else {
      high = middle;
      pass_high = above;
    }
    // Without this, ties would take a step for each bit of a key.
    if (empty_half) tighten(keys, count, low, high);
  }
  return low;
}

// Drops the entries that k elements at `bar` or above rule out, and keeps the others in order.
template <typename Key>
__attribute__((noinline)) void raise_bar(Shortlist<Key>& list, Key bar) {
  Key* const keys = list.entries.keys;
  uint32_t* const indices = list.entries.indices;
  const int64_t count = list.count;
  list.bar = bar;
  if (count == 0) return;
  pad(keys, count);
  int64_t ties = list.k - count_above(keys, count, bar), kept = 0, i = 0;
  const auto move_down = [&](bool keep) {
    keys[kept] = keys[i];
    indices[kept] = indices[i];
    kept += keep;
  };
  for (; i < count && ties > 0; i++) {
    ties -= keys[i] == bar;
    move_down(keys[i] >= bar);
  }
  for (; i < count; i++) move_down(keys[i] > bar);
  list.count = kept;
}

// Leaves from k to `most` entries of a list that has at least k.
template <typename Key>
void shorten(Shortlist<Key>& list, int64_t most) {
  if (list.count <= most) return;
  pad(list.entries.keys, list.count);
  raise_bar(list, cutoff(list.entries.keys, list.count, list.k, most, list.bar));
}

}  // namespace
}  // namespace argred
