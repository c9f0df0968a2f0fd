// Top-k of short lines, one in each lane, by insertion into registers. No branch depends on a key.
#pragma once

#include <algorithm>

#include "../argreduce/leaders.h"
#include "../simd/loads.h"
#include "shortlist.h"

namespace argred {
namespace {

// The positions of the best K elements in each lane of `elements`, best first.
template <int K, typename Word>
__attribute__((noinline)) void insert_all(const ArgredOrder<Word>& shared_order,
                                          const Word* elements, int64_t length, bool ties_last,
                                          Word* best) {
  using V = Vector<Word>;
  const ArgredOrder<Word> order = local_order(shared_order);
  V keys[K] = {}, positions[K] = {};
  // A newcomer wins ties, so that even key zero takes an empty place. The favoured end comes last.
  const int64_t step = ties_last ? 1 : -1;
  int64_t next = ties_last ? 0 : length - 1;
  V position = V{} + Word(next);
  for (int64_t left = length; left > 0; left--, next += step, position += Word(step)) {
    const V key = keys_of(order, load<V>(elements + next * kLanes<Word>));
    V raised = greater_of(key, keys[K - 1]);
#pragma GCC unroll 32
    for (int i = K - 1; i > 0; i--) {
      const V raised_above = greater_of(key, keys[i - 1]);
      const V own = raised == key ? position : positions[i];
      positions[i] = raised_above == key ? positions[i - 1] : own;
      keys[i] = lesser_of(raised, keys[i - 1]);
      raised = raised_above;
    }
    positions[0] = raised == key ? position : positions[0];
    keys[0] = raised;
  }
#pragma GCC unroll 32
  for (int i = 0; i < K; i++) store(best + i * kLanes<Word>, positions[i]);
}

// Rounding k up, to 1, 2, 4, 6, 8, 10, 12, 16, 20 and so on, leaves less code to compile.
template <typename Word, int K = 1>
auto inserter_for(int64_t k) {
  if constexpr (K < kMaxLaneK) {
    if (k > K) return inserter_for<Word, K + (K < 2 ? 1 : K < 12 ? 2 : 4)>(k);
  }
  return insert_all<K, Word>;
}

// With later ties first, the filling past a line's `length` beats the line's own elements of the
// lowest key. Those then take its places among the `count` best. The arrays start at the line's
// lane.
template <typename Word>
void replace_filling(ArgredOrder<Word> order, const Word* elements, int64_t length, int64_t count,
                     Word* best) {
  for (int64_t place = 0, next = length; place < count; place++) {
    if (next == length && int64_t(best[place * kLanes<Word>]) < length) continue;
    do next--;
    while (argred_key(order, elements[next * kLanes<Word>]) != order.floor);
    best[place * kLanes<Word>] = Word(next);
  }
}

// `lengths` has one for each line, or is null. Results past a line's length mean nothing.
template <typename Word>
void top_lanes(const ArgredOrder<Word>& order, const Panel<Word>& panel, int64_t k, bool ties_last,
               const uint32_t* lengths, Rankings rankings) {
  alignas(kVectorBytes) Word elements[kMaxLaneLength * kLanes<Word>];
  alignas(kVectorBytes) Word best[kMaxLaneK * kLanes<Word>];
  const auto insert = inserter_for<Word>(k);
  for (int64_t first = 0; first < panel.count; first += kLanes<Word>) {
    const int64_t count = std::min<int64_t>(panel.count - first, kLanes<Word>);
    if (count < kLanes<Word>) std::fill_n(elements, panel.length * kLanes<Word>, 0);
    // Lanes run across the lines, so the panel's two axes change places.
    pack_panel<Word>({panel.at(first, 0), panel.length, panel.step, count, panel.pitch, panel.end},
                     elements, kLanes<Word>);
    for (int64_t lane = 0; lengths && lane < count; lane++) {
      // Where NaN is skipped, that has the lowest key.
      const Word filling = order.floor ? order.magnitude : order.worst;
      for (int64_t i = lengths[first + lane]; i < panel.length; i++)
        elements[i * kLanes<Word> + lane] = filling;
    }
    insert(order, elements, panel.length, ties_last, best);
    for (int64_t lane = 0; lengths && ties_last && lane < count; lane++) {
      const int64_t length = lengths[first + lane];
      replace_filling(order, elements + lane, length, std::min(k, length), best + lane);
    }
    for (int64_t place = 0; place < k; place++) {
      uint32_t* const indices = rankings.indices + first * rankings.pitch + place * rankings.step;
      for (int64_t lane = 0; lane < count; lane++) {
        indices[lane * rankings.pitch] = uint32_t(best[place * kLanes<Word> + lane]);
      }
    }
  }
}

}  // namespace
}  // namespace argred
