// Adds a piece of a row to its shortlist, in two passes.
//
// The first deals the elements round into about 2k groups. The k-th best of the groups' maxima is a
// bar that k elements reach and few more pass, whether the row is noise, sorted or tied. The second
// pass collects those, and skips each block whose maximum falls short.
#pragma once

#include <algorithm>
#include <bit>

#include "../argreduce/leaders.h"
#include "../simd/loads.h"
#include "cutoff.h"
#include "shortlist.h"

namespace argred {
namespace {

static_assert(kBlockVectors * kVectorBytes >= kMinBlockBytes);

// Skipping blocks defeats the hardware's prefetcher, and a long row has left the cache by then.
constexpr int64_t kBlockLookahead = 4;

// A group's maximum goes through memory, so with fewer vectors of groups each waits for the last.
constexpr int64_t kMinGroupVectors = 4;

// Fills `groups` of `ranks`, and `block_ranks`. A last partial vector joins no group, since an
// element that counted twice would lift the bar too high.
template <typename Word>
ARGRED_FN void find_maxima(ArgredOrder<Word> order, const Word* data, int64_t length,
                           int64_t groups, Word* ranks, Word* block_ranks) {
  using V = Vector<Word>;
  for (int64_t group = 0; group < groups; group += kLanes<Word>) store(ranks + group, V{});
  const int64_t last = length - kLanes<Word>;
  for (int64_t next = 0, group = 0, block = 0; block * kBlockElements<Word> < length; block++) {
    const int64_t block_last = std::min(next + kBlockElements<Word> - kLanes<Word>, last);
    V top = {};
    for (; next <= block_last; next += kLanes<Word>) {
      prefetch(data + next, kRowLookahead);
      const V some = argred_rank(order, load<V>(data + next));
      top = running_max(top, some);
      store(ranks + group, running_max(load<V>(ranks + group), some));
      group = group + kLanes<Word> < groups ? group + kLanes<Word> : 0;
    }
    if (block_last == last) top = greater_of(top, argred_rank(order, load<V>(data + last)));
    block_ranks[block] = greatest_lane<Word>(top);
  }
}

// A bit for each of kMaskElements elements, set if its key is at least `least`.
template <typename Word>
ARGRED_FN uint64_t reaching(ArgredOrder<Word> order, const Word* first, Word least) {
  uint64_t mask = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kMaskElements; lane += kLanes<Word>) {
    mask |= true_lanes<Word>(argred_rank(order, load<Vector<Word>>(first + lane)) >=
                             argred_least_rank(order, least))
            << lane;
  }
  return mask;
}

template <bool TiesLast, typename Word>
ARGRED_FN void collect(ArgredOrder<Word> order, Piece<Word> piece, const Word* block_ranks,
                       Shortlist<WideKey<Word>>& list) {
  // A mask of the widest elements may span two of the narrowest blocks.
  constexpr int64_t kBlock = std::max(kBlockElements<Word>, kMaskElements);
  constexpr int64_t kRanks = kBlock / kBlockElements<Word>;
  const auto in_turn = [](int64_t turn, int64_t turns) {
    return TiesLast ? turns - 1 - turn : turn;
  };
  const auto [keys, indices] = list.entries;
  const int64_t blocks = ceil_div(piece.length, kBlock);
  const int64_t last_rank = (piece.length - 1) / kBlockElements<Word>;

  for (int64_t turn = 0; turn < blocks; turn++) {
    const int64_t block = in_turn(turn, blocks), base = block * kBlock;
    const Word top = argred_key_of_rank(
        order, std::max(block_ranks[block * kRanks],
                        block_ranks[std::min(block * kRanks + kRanks - 1, last_rank)]));
    const int64_t coming = in_turn(std::min(turn + kBlockLookahead, blocks - 1), blocks);
    if (block_ranks[coming * kRanks] >= list.bar) {
      for (int bytes = 0; bytes < int(kBlock * sizeof(Word)); bytes += kCacheLineBytes) {
        prefetch(piece.data + coming * kBlock, bytes);
      }
    }
    const int64_t masks = ceil_div(std::min(kBlock, piece.length - base), kMaskElements);
    for (int64_t done = 0; done < masks && top >= list.bar; done++) {
      if (list.count + kMaskElements > list.capacity) shorten(list, list.k);
      // Once k entries reach the bar, a later tie with it loses to them all.
      const bool full = list.count >= list.k;
      if (full && top <= list.bar) break;

      const int64_t first = base + in_turn(done, masks) * kMaskElements;
      const int64_t start = std::min(first, piece.length - kMaskElements);
      uint64_t mask = reaching(order, piece.data + start, Word(list.bar + full)) >> (first - start);
      int64_t count = list.count;
      for (; mask; count++) {
        const int bit = TiesLast ? std::bit_width(mask) - 1 : std::countr_zero(mask);
        mask = TiesLast ? mask ^ (uint64_t(1) << bit) : mask & (mask - 1);
        keys[count] = argred_key(order, load<Word>(piece.data + first + bit));
        indices[count] = uint32_t(piece.first_index + first + bit);
      }
      list.count = count;
    }
  }
}

template <bool TiesLast, typename Word>
ARGRED_FN void collect_all(ArgredOrder<Word> order, Piece<Word> piece,
                           Shortlist<WideKey<Word>>& list) {
  WideKey<Word>* __restrict const keys = list.entries.keys + list.count;
  uint32_t* __restrict const indices = list.entries.indices + list.count;
  for (int64_t i = 0; i < piece.length; i++) {
    const int64_t position = TiesLast ? piece.length - 1 - i : i;
    keys[i] = argred_key(order, load<Word>(piece.data + position));
    indices[i] = uint32_t(piece.first_index + position);
  }
  list.count += piece.length;
}

template <typename Word>
void admit(const ArgredOrder<Word>& shared_order, const Piece<Word>& piece,
           const Workspace<Word>& workspace, Shortlist<WideKey<Word>>& list) {
  const ArgredOrder<Word> order = local_order(shared_order);
  const bool is_short = piece.length < kMaskElements;
  if (is_short && list.count + piece.length > list.capacity) shorten(list, list.k);
  if ((list.bar == 0 || is_short) && list.count + piece.length <= list.capacity) {
    return piece.ties_last ? collect_all<true>(order, piece, list)
                           : collect_all<false>(order, piece, list);
  }
  const int64_t wanted = std::max(2 * list.k, kMinGroupVectors * kLanes<Word>);
  const int64_t groups = std::min({wanted, list.capacity, piece.length}) & -kLanes<Word>;
  // Ranks become keys in place, unless they must be widened.
  WideKey<Word>* const maxima = workspace.spare.keys;
  Word* const ranks = reinterpret_cast<Word*>(sizeof(Word) < 4 ? workspace.spare.indices
                                                               : static_cast<void*>(maxima));
  find_maxima(order, piece.data, piece.length, groups, ranks, workspace.block_ranks);
  for (int64_t group = 0; group < groups; group++) {
    maxima[group] = argred_key_of_rank(order, load<Word>(ranks + group));
  }
  const auto bar = cutoff(maxima, groups, list.k, list.k + list.k / 16 + 2, list.bar);
  if (bar > list.bar) raise_bar(list, bar);

  piece.ties_last ? collect<true>(order, piece, workspace.block_ranks, list)
                  : collect<false>(order, piece, workspace.block_ranks, list);
}

}  // namespace
}  // namespace argred
