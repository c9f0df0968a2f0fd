// Puts the best k entries of a shortlist first, in order. Both ways are stable.
#pragma once

#include <algorithm>
#include <bit>

#include "cutoff.h"
#include "shortlist.h"

namespace argred {
namespace {

// The counters of a wider digit, and the lines that it scatters to, outgrow the L1 cache.
constexpr int kMaxDigitBits = 11;

// Sorting on this many more bits than it takes to count the entries leaves few of them tied.
// float64 spends three more on its exponent.
template <typename Key>
constexpr int kSpareBits = sizeof(Key) == 8 ? 13 : 10;

// Counting compares each key with this many vectors of others at a time.
constexpr int kCountedVectors = 4;

// For each entry, a pass of the radix sort takes about as long as counting over this many vectors.
constexpr int kVectorsPerPass = 8;
constexpr int kMaxCounted = 256;

// An entry's place is the number of entries that beat it. Quadratic, but with no branch on a key.
template <int Vectors, typename Key>
void sort_by_counting(Entries<Key> from, int64_t count, Entries<Key> to) {
  using V = Vector<Key>;
  Key greater[kMaxCounted];
  for (int64_t first = 0; first < count; first += Vectors * kLanes<Key>) {
    V keys[Vectors], counts[Vectors] = {};
    for (int v = 0; v < Vectors; v++) keys[v] = load<V>(from.keys + first + v * kLanes<Key>);
    for (int64_t i = 0; i < count; i++) {
      for (int v = 0; v < Vectors; v++) counts[v] = count_where(counts[v], keys[v] < from.keys[i]);
    }
    for (int v = 0; v < Vectors; v++) store(greater + first + v * kLanes<Key>, counts[v]);
  }
  uint32_t ties[kMaxCounted];
  std::fill_n(ties, count, 0);
  for (int64_t i = 0; i < count; i++) {
    const int64_t place = greater[i] + ties[greater[i]]++;
    to.keys[place] = from.keys[i];
    to.indices[place] = from.indices[i];
  }
}

// Sorts on `passes` digits of each key's distance below `high`, the lowest of which is at `shift`.
template <typename Key>
__attribute__((noinline)) Entries<Key> sort_by_digits(Entries<Key> from, int64_t count, Key high,
                                                      int shift, int bits, int passes,
                                                      Entries<Key> to) {
  const uint32_t digits = 1u << bits;
  const auto digit_of = [=](Key key, int at) {
    return uint32_t((high - key) >> at) & (digits - 1);
  };
  uint32_t counts[1 << kMaxDigitBits], places[1 << kMaxDigitBits];
  std::fill_n(counts, digits, 0);
  for (int64_t i = 0; i < count; i++) counts[digit_of(from.keys[i], shift)]++;
  for (; passes > 0; passes--, shift += bits) {
    for (uint32_t digit = 0, before = 0; digit < digits; digit++) {
      places[digit] = before;
      before += counts[digit];
    }
    std::fill_n(counts, digits, 0);
    for (int64_t i = 0; i < count; i++) {
      const Key key = from.keys[i];
      const uint32_t place = places[digit_of(key, shift)]++;
      to.keys[place] = key;
      to.indices[place] = from.indices[i];
      if (passes > 1) counts[digit_of(key, shift + bits)]++;
    }
    std::swap(from, to);
  }
  return from;
}

template <typename Key>
Entries<Key> sort(Entries<Key> entries, int64_t count, Entries<Key> spare);

// Finishes entries that are in order but for the lowest `shift` bits of their distance below
// `high`.
template <typename Key>
void sort_runs(Entries<Key> entries, int64_t count, Key high, int shift, Entries<Key> spare) {
  const Key* const keys = entries.keys;
  for (int64_t end = 1; end < count; end++) {
    if (keys[end] <= keys[end - 1]) continue;
    const Key upper = (high - keys[end]) >> shift;
    int64_t begin = end - 1;
    while (begin > 0 && (high - keys[begin - 1]) >> shift == upper) begin--;
    while (end < count && (high - keys[end]) >> shift == upper) end++;
    const Entries<Key> run = {entries.keys + begin, entries.indices + begin};
    const Entries<Key> sorted = sort(run, end - begin, spare);
    if (sorted.keys != run.keys) sorted.copy_to(run, end - begin);
  }
}

// The result lies in `entries` or in `spare`.
template <typename Key>
Entries<Key> sort(Entries<Key> entries, int64_t count, Entries<Key> spare) {
  if (count > kCountedVectors * kLanes<Key>) {
    Key low = ~Key(0), high = 0, differing = 0;
    for (int64_t i = 0; i < count; i++) {
      low = std::min(low, entries.keys[i]);
      high = std::max(high, entries.keys[i]);
      differing |= entries.keys[i] ^ entries.keys[0];
    }
    if (!differing) return entries;
    const int lowest = std::countr_zero(differing), end = std::bit_width(Key(high - low));
    const int count_bits = std::bit_width(uint64_t(count));
    const int widest = std::min(count_bits, kMaxDigitBits);
    const int wanted = count_bits + kSpareBits<Key>;
    const int passes = int(ceil_div(std::min(end - lowest, wanted), widest));
    if (count > std::min(passes * kVectorsPerPass * kLanes<Key>, kMaxCounted)) {
      const int bits = std::min(int(ceil_div(end - lowest, passes)), widest);
      const int shift = std::max(end - passes * bits, lowest);
      const Entries<Key> sorted = sort_by_digits(entries, count, high, shift, bits, passes, spare);
      if (shift > lowest) sort_runs(sorted, count, high, shift, passes % 2 ? entries : spare);
      return sorted;
    }
  }
  if (count <= kLanes<Key>) {
    sort_by_counting<1>(entries, count, spare);
  } else {
    sort_by_counting<kCountedVectors>(entries, count, spare);
  }
  return spare;
}

template <typename Key>
Entries<Key> rank(Shortlist<Key>& list, bool sorted, Entries<Key> spare) {
  if (!sorted) {
    shorten(list, list.k);
    return list.entries;
  }
  // Sorting a few entries too many costs less than finding which they are.
  shorten(list, std::max<int64_t>(list.k + list.k / 2, kCountedVectors * kLanes<Key>));
  return sort(list.entries, list.count, spare);
}

}  // namespace
}  // namespace argred
