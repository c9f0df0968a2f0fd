// Puts the best k entries of a shortlist first, in order. Both ways are stable.
#pragma once

#include <algorithm>
#include <bit>

#include "../shortlist.h"
#include "cutoff.h"

namespace argred {
namespace {

// The counters of a wider digit, and the lines that it scatters to, outgrow the L1 cache.
constexpr int kMaxDigitBits = 11;

// An entry's place is the number of entries that beat it. Quadratic, but with no branch on a key.
template <typename Key>
void sort_by_counting(Entries<Key> from, int64_t count, Entries<Key> to) {
  using V = Vector<Key>;
  for (int64_t first = 0; first < count; first += kLanes<Key>) {
    const int64_t stop = std::min(first + kLanes<Key>, count);
    const V keys = load<V>(from.keys + first);
    V earlier = {}, later = {};
    for (int64_t i = 0; i < first; i++) earlier = count_where(earlier, keys <= from.keys[i]);
    for (int64_t i = first; i < stop; i++) {
      const V lanes_after = V(lane_numbers<Key>() > Key(i - first));
      earlier += V(keys == from.keys[i]) & lanes_after & 1;
    }
    for (int64_t i = first; i < count; i++) later = count_where(later, keys < from.keys[i]);
    Key places[kLanes<Key>];
    store(places, earlier + later);
    for (int64_t i = first; i < stop; i++) {
      to.keys[places[i - first]] = from.keys[i];
      to.indices[places[i - first]] = from.indices[i];
    }
  }
}

// One pass of a radix sort on each key's distance below `high`.
template <typename Key>
void sort_by_digit(Entries<Key> from, int64_t count, Key high, int shift, int bits,
                   Entries<Key> to) {
  const uint32_t digits = 1u << bits;
  const auto digit_of = [=](Key key) { return uint32_t((high - key) >> shift) & (digits - 1); };
  uint32_t places[1 << kMaxDigitBits];
  std::fill_n(places, digits, 0);
  for (int64_t i = 0; i < count; i++) places[digit_of(from.keys[i])]++;
  for (uint32_t digit = 0, before = 0; digit < digits; digit++) {
    before += std::exchange(places[digit], before);
  }
  for (int64_t i = 0; i < count; i++) {
    const Key key = from.keys[i];
    const uint32_t place = places[digit_of(key)]++;
    to.keys[place] = key;
    to.indices[place] = from.indices[i];
  }
}

// The result lies in the list's entries or in `spare`.
template <typename Key>
Entries<Key> rank(Shortlist<Key>& list, Entries<Key> spare) {
  // Sorting a few entries too many costs less than finding which they are.
  shorten(list, std::max<int64_t>(list.k + list.k / 2, 4 * kLanes<Key>));
  const int64_t count = list.count;
  Entries<Key> entries = list.entries;
  if (count > 4 * kLanes<Key>) {
    Key low = ~Key(0), high = 0, differing = 0;
    for (int64_t i = 0; i < count; i++) {
      low = std::min(low, entries.keys[i]);
      high = std::max(high, entries.keys[i]);
      differing |= entries.keys[i] ^ entries.keys[0];
    }
    if (!differing) return entries;
    const int lowest = std::countr_zero(differing), end = std::bit_width(Key(high - low));
    const int widest = std::min<int>(std::bit_width(uint64_t(count)), kMaxDigitBits);
    const int passes = int(ceil_div(end - lowest, widest));
    // A pass takes about as long for each entry as counting does for eight vectors.
    if (8 * passes * kLanes<Key> < count) {
      const int bits = int(ceil_div(end - lowest, passes));
      for (int shift = lowest; shift < end; shift += bits) {
        sort_by_digit(entries, count, high, shift, bits, spare);
        std::swap(entries, spare);
      }
      return entries;
    }
  }
  pad(entries.keys, count);
  sort_by_counting(entries, count, spare);
  return spare;
}

}  // namespace
}  // namespace argred
