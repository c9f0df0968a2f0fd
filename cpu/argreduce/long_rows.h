// Lines of at least one vector, searched one at a time with the lanes along the line.
#pragma once

#include <algorithm>

#include "../runtime/isa.h"
#include "../simd/loads.h"
#include "leaders.h"

namespace argred {
namespace {

// Up to here, tracking positions in every lane costs less than mispredicting where a search stops.
constexpr int kFewVectors = 32;

// A stepped line is packed in pieces that fit in the L1 cache.
constexpr int kPieceBytes = 8192;

template <typename Word>
struct Winner {
  Word key;
  int64_t position;
};

// The best key in [first, last + kLanes). The last vector may overlap the one before it.
template <typename Word>
ARGRED_FN Word best_key(ArgredOrder<Word> order, const Word* first, const Word* last) {
  Vector<Word> top = argred_rank(order, load<Vector<Word>>(last));
#pragma GCC unroll 4
  for (; first < last; first += kLanes<Word>) {
    top = running_max(top, argred_rank(order, load<Vector<Word>>(first)));
  }
  return argred_key_of_rank(order, greatest_lane<Word>(top));
}

// One pass with no branch on the data.
template <typename Word>
ARGRED_FN Winner<Word> search_by_lane(ArgredOrder<Word> order, const Word* row, int64_t length) {
  using V = Vector<Word>;
  const int64_t last = length - kLanes<Word>;
  Leaders<Word> leaders;
  V start = {};
  for (int64_t next = 0; next < last; next += kLanes<Word>, start += kLanes<Word>) {
    prefetch(row + next, kRowLookahead);
    leaders.add(order, load<V>(row + next), start);
  }
  leaders.add(order, load<V>(row + last), V{} + Word(last));
  const Word key = greatest_lane<Word>(leaders.keys);
  // Complements turn the lowest position into the greatest.
  const V complements = leaders.keys == key ? ~(leaders.positions + lane_numbers<Word>()) : V{};
  return {key, int64_t(Word(~greatest_lane<Word>(complements)))};
}

// Finds the first block with the best key, and looks for a position in that block alone.
template <typename Word>
ARGRED_FN Winner<Word> search_by_block(ArgredOrder<Word> order, const Word* row, int64_t length) {
  const int64_t last = length - kLanes<Word>;
  // Blocks start on a vector boundary, so that no load straddles two cache lines.
  const int64_t head = -reinterpret_cast<uintptr_t>(row) % kVectorBytes / sizeof(Word);
  Winner<Word> best = {best_key(order, row, row), 0};
  for (int64_t start = head; start < length && best.key != order.ceiling;
       start += kBlockElements<Word>) {
    const int64_t block_last = std::min(start + kBlockElements<Word> - kLanes<Word>, last);
    const Word key = best_key(order, row + start, row + block_last);
    best.position = key > best.key ? start : best.position;
    best.key = greater_of(key, best.key);
  }
  for (int64_t next = best.position;; next += kLanes<Word>) {
    const int64_t start = std::min(next, last);
    const Vector<Word> keys = keys_of(order, load<Vector<Word>>(row + start));
    const int lane = first_true_lane<Word>(keys == best.key);
    // The second test ends the search even if another thread writes to the input meanwhile.
    if (lane < kLanes<Word> || start == last) return {best.key, start + lane % kLanes<Word>};
  }
}

template <typename Word>
ARGRED_FN Winner<Word> search_row(ArgredOrder<Word> order, const Word* row, int64_t length) {
  const bool few = length <= std::min<int64_t>(kFewVectors * kLanes<Word>, kCountable<Word>);
  return few ? search_by_lane(order, row, length) : search_by_block(order, row, length);
}

template <typename Word>
ARGRED_FN Winner<Word> search_stepped_row(ArgredOrder<Word> order, const Word* row, int64_t length,
                                          int64_t step) {
  constexpr int64_t kPiece = kPieceBytes / sizeof(Word);
  alignas(kVectorBytes) Word piece[kPiece];
  Winner<Word> best = {0, 0};
  for (int64_t next = 0; next < length; next += kPiece) {
    const int64_t start = std::min(next, length - kLanes<Word>);
    const int64_t count = std::min(kPiece, length - start);
    pack(piece, row + start * step, count, step);
    const Winner<Word> found = search_row(order, piece, count);
    if (found.key > best.key) best = {found.key, start + found.position};
  }
  return best;
}

template <typename Word>
void search_long_rows(const ArgredOrder<Word>& shared_order, const Panel<Word>& panel,
                      Winners<Word>& winners) {
  const ArgredOrder<Word> order = local_order(shared_order);
  for (int64_t line = 0; line < panel.count; line++) {
    const Word* row = panel.at(line, 0);
    const Winner<Word> best = panel.step == 1
                                  ? search_row(order, row, panel.length)
                                  : search_stepped_row(order, row, panel.length, panel.step);
    winners.keys[line] = best.key;
    winners.positions[line] = uint32_t(best.position);
  }
}

}  // namespace
}  // namespace argred
