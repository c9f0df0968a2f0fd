// The column traversal: neighbouring threads read neighbouring columns, so nothing is transposed.
#pragma once

#include "../common/packs.h"
#include "../common/teams.h"
#include "walk.h"

// The states of the N columns that one thread owns.
template <typename Op, int N>
struct ArgredColumns {
  typename Op::State states[N];
};

// Where those columns begin.
template <int N>
struct ArgredColumnStarts {
  int64_t offsets[N];
};

// With WIDE, one load reads an element of each column. Without, each has a load and a Slot of its
// own, so that no load waits for another.
template <typename Op, typename Pointer, int N, typename Slot, bool WIDE>
struct ArgredColumnReader {
  typedef ArgredPack<Slot, N> Item;
  Pointer input;
  ArgredColumnStarts<N> starts;
  ArgredLine line;
  ArgredColumns<Op, N> columns;

  ARGRED_FN Item load(uint32_t index) const ARGRED_THREAD {
    const ArgredPlace place = argred_place(line, index, line.run);
    const Pointer level = input + (place.offset + place.within * line.stride);
    if (WIDE) return argred_load<Slot, N, true>(level + starts.offsets[0]);
    Item item = {{0, 0, 0, 0}};
    ARGRED_UNROLL
    for (int column = 0; column < N; column++) {
      item = argred_with_element(item, column, level[starts.offsets[column]]);
    }
    return item;
  }
  ARGRED_FN void add(Item item, uint32_t index) ARGRED_THREAD {
    ARGRED_UNROLL
    for (int column = 0; column < N; column++) {
      const typename Op::Bits bits = typename Op::Bits(argred_element(item, column));
      columns.states[column] = Op::add(columns.states[column], bits, index);
    }
  }
};

// Whether every N columns in turn make aligned packs.
template <int N, typename Pointer>
ARGRED_FN bool argred_columns_are_packed(Pointer input, ArgredWalk walk) {
  const int last = ARGRED_KEPT_RANK - 1;
  return N > 1 && walk.kept.strides[last] == 1 && walk.kept.sizes[last] % N == 0 &&
         argred_until_aligned<N>(input) == 0 && uint32_t(walk.line.stride) % N == 0 &&
         argred_outer_strides_align(walk.kept, N) && argred_outer_strides_align(walk.line.outer, N);
}

// A thread's columns are `first`, `first + step` and so on, as far as they exist.
template <typename Count>
struct ArgredColumnRange {
  Count first;
  uint32_t step;
  bool packed;
};

// The share of a thread's columns that falls to one of their `lanes`.
template <typename Op, int N, typename Pointer, typename Count>
ARGRED_FN ArgredColumns<Op, N> argred_reduce_columns(Pointer input, ArgredWalk walk,
                                                     ArgredColumnRange<Count> range, uint32_t lane,
                                                     uint32_t lanes) {
  ArgredColumns<Op, N> empty;
  ARGRED_UNROLL
  for (int column = 0; column < N; column++) empty.states[column] = Op::identity();
  const Count count = argred_count<Count>(walk.kept);
  if (range.first >= count) return empty;

  const uint32_t length = walk.line.runs * walk.line.run;
  ArgredColumnStarts<N> starts = {{argred_offset(walk.kept, range.first)}};
  if (range.packed) {
    const ArgredColumnReader<Op, Pointer, N, typename Op::Bits, true> reader = {input, starts,
                                                                                walk.line, empty};
    return argred_visit<4>(reader, lane, length, lanes).columns;
  }
  ARGRED_UNROLL
  for (int column = 1; column < N; column++) {
    starts.offsets[column] =
        argred_offset(walk.kept, min(range.first + column * range.step, count - 1));
  }
  const ArgredColumnReader<Op, Pointer, N, typename Op::Word, false> reader = {input, starts,
                                                                               walk.line, empty};
  return argred_visit<4>(reader, lane, length, lanes).columns;
}

// In these two, a threadgroup has teams of `width` threads, and must call them together.
//
// Merges the teams of each simdgroup. The columns go side by side, so that their waits overlap.
template <typename Op, int N>
ARGRED_FN ArgredColumns<Op, N> argred_merge_in_simdgroup(ArgredColumns<Op, N> mine,
                                                         uint32_t width) {
  ARGRED_NO_UNROLL
  for (uint32_t mask = width; mask < ARGRED_SIMD_SIZE; mask *= 2) {
    ARGRED_UNROLL
    for (int column = 0; column < N; column++) {
      mine.states[column] =
          Op::merge(mine.states[column], Op::shuffle_xor(mine.states[column], mask));
    }
  }
  return mine;
}

// After that, the first team gets the merge of all. `scratch` has a state for each of `threads`.
template <typename Op>
ARGRED_FN typename Op::State argred_merge_down(typename Op::State mine, uint32_t me, uint32_t width,
                                               uint32_t threads,
                                               ARGRED_THREADGROUP typename Op::State* scratch) {
  const uint32_t step = max(width, ARGRED_SIMD_SIZE);
  if (step == threads) return mine;
  scratch[me] = mine;
  argred_barrier();
  if (me < width) {
    ARGRED_NO_UNROLL
    for (uint32_t other = me + step; other < threads; other += step) {
      mine = Op::merge(mine, scratch[other]);
    }
  }
  argred_barrier();
  return mine;
}
