// The row traversal: neighbouring lanes read neighbouring parts of one row.
//
// Each run of a row has the same number of aligned packs in its middle, and so the same number of
// elements around them. Only where the packs begin differs from run to run.
#pragma once

#include "../common/layout.h"
#include "../common/packs.h"
#include "../common/teams.h"

// Reads the middles, 16 bytes at a time.
template <typename Op, typename Pointer, int WIDTH>
struct ArgredPackReader {
  typedef typename Op::Pack Item;
  Pointer row;
  ArgredLine line;
  uint32_t packs;  // in a run
  typename Op::Scan scan;

  ARGRED_FN uint32_t first(ArgredPlace place) const ARGRED_THREAD {
    return argred_until_aligned<WIDTH>(row + place.offset) + place.within * WIDTH;
  }
  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD {
    const ArgredPlace place = argred_place(line, pack, packs);
    return argred_load<typename Op::Bits, WIDTH, true>(row + place.offset + first(place));
  }
  ARGRED_FN void add(Item item, uint32_t pack) ARGRED_THREAD {
    const ArgredPlace place = argred_place(line, pack, packs);
    scan = Op::add_pack(scan, item, place.run * line.run + first(place));
  }
};

// Reads what lies around them one element at a time: all of the row, if it has no packs.
template <typename Op, typename Pointer, int WIDTH>
struct ArgredElementReader {
  typedef typename Op::Bits Item;
  Pointer row;
  ArgredLine line;
  uint32_t rest;  // elements in a run
  typename Op::State state;

  ARGRED_FN uint32_t index(ArgredPlace place) const ARGRED_THREAD {
    const bool in_head = place.within < argred_until_aligned<WIDTH>(row + place.offset);
    return in_head ? place.within : place.within + (line.run - rest);
  }
  ARGRED_FN Item load(uint32_t position) const ARGRED_THREAD {
    const ArgredPlace place = argred_place(line, position, rest);
    return row[place.offset + index(place) * line.stride];
  }
  ARGRED_FN void add(Item item, uint32_t position) ARGRED_THREAD {
    const ArgredPlace place = argred_place(line, position, rest);
    state = Op::add(state, item, place.run * line.run + index(place));
  }
};

// The share of a row that falls to one of its `lanes`.
template <typename Op, int WIDTH, typename Pointer>
ARGRED_FN typename Op::State argred_reduce_row(Pointer row, ArgredLine line, uint32_t lane,
                                               uint32_t lanes) {
  const uint32_t longest_head =
      argred_outer_strides_align(line.outer, WIDTH) ? argred_until_aligned<WIDTH>(row) : WIDTH - 1;
  const bool wide = line.stride == 1 && longest_head < line.run;
  const uint32_t packs = wide ? (line.run - longest_head) / WIDTH : 0;

  typename Op::State state = Op::identity();
  if (lane < line.runs * packs) {
    const ArgredPackReader<Op, Pointer, WIDTH> reader = {row, line, packs, Op::start_scan()};
    state = Op::finish_scan(argred_visit<4>(reader, lane, line.runs * packs, lanes).scan);
  }
  const uint32_t rest = line.run - packs * WIDTH;
  if (lane < line.runs * rest) {
    const ArgredElementReader<Op, Pointer, WIDTH> reader = {row, line, rest, Op::identity()};
    // Narrow loads need more of them in flight, but idle ones would slow a short row down.
    state = Op::merge(
        state, argred_visit<ARGRED_LONG_ROWS ? 8 : 4>(reader, lane, line.runs * rest, lanes).state);
  }
  return state;
}
