// The row traversal: neighbouring lanes read neighbouring parts of one row.

#include "layout.h"
#include "traversal.h"

// Reads the aligned middle of a row, 16 bytes at a time.
template <typename Op, typename Pointer>
struct ArgredPackReader {
  typedef typename Op::Pack Item;
  Pointer middle;
  ArgredLine line;
  uint32_t head;
  typename Op::Scan scan;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD {
    typedef typename Op::Bits Bits;
    const uint32_t first = pack * uint32_t(16 / sizeof(Bits));
    const Pointer start =
        line.outer.rank == 0 ? middle + first : middle + argred_offset(line, first);
    return argred_load<Bits, 16 / sizeof(Bits), true>(start);
  }
  ARGRED_FN void add(Item item, uint32_t pack) ARGRED_THREAD {
    scan = Op::add_pack(scan, item, head + pack * uint32_t(16 / sizeof(typename Op::Bits)));
  }
};

// Reads what lies around that middle one element at a time: all of the row, if it has no middle.
template <typename Op, typename Pointer>
struct ArgredElementReader {
  typedef typename Op::Bits Item;
  Pointer row;
  ArgredLine line;
  uint32_t head;
  uint32_t middle;
  typename Op::State state;

  ARGRED_FN uint32_t index(uint32_t position) const ARGRED_THREAD {
    return position < head ? position : position + middle;
  }
  ARGRED_FN Item load(uint32_t position) const ARGRED_THREAD {
    return row[argred_offset(line, index(position))];
  }
  ARGRED_FN void add(Item item, uint32_t position) ARGRED_THREAD {
    state = Op::add(state, item, index(position));
  }
};

// The share of a row that falls to one of its `lanes`.
template <typename Op, typename Pointer>
ARGRED_FN typename Op::State argred_reduce_row(Pointer row, ArgredAxes axes, uint32_t lane,
                                               uint32_t lanes) {
  const uint32_t width = 16 / sizeof(typename Op::Bits);
  const uint32_t length = argred_count<uint32_t>(axes);
  const uint32_t head = argred_until_aligned<width>(row);
  const ArgredLine line = argred_line(axes);
  // A row in several runs has packs only if each run is whole, aligned packs.
  const bool whole_packs =
      head == 0 && line.run % width == 0 && argred_strides_are_multiples(line.outer, width);
  const bool wide = line.stride == 1 && (line.outer.rank == 0 ? head < length : whole_packs);
  const uint32_t packs = wide ? (length - head) / width : 0;

  typename Op::State state = Op::identity();
  if (lane < packs) {
    const ArgredPackReader<Op, Pointer> reader = {row + head, line, head, Op::start_scan()};
    state = Op::finish_scan(argred_visit<4>(reader, lane, packs, lanes).scan);
  }
  const uint32_t rest = length - packs * width;
  if (lane < rest) {
    const ArgredElementReader<Op, Pointer> reader = {row, line, head, packs * width,
                                                     Op::identity()};
    state = Op::merge(state, argred_visit<4>(reader, lane, rest, lanes).state);
  }
  return state;
}
