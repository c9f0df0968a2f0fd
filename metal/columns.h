// The column traversal: neighbouring threads read neighbouring columns, so nothing is transposed.

#include "layout.h"
#include "traversal.h"

// The states of the ARGRED_COLUMNS neighbouring columns that one thread owns.
template <typename Op>
struct ArgredColumns {
  typename Op::State states[ARGRED_COLUMNS];
};

template <typename Op, typename Pointer, bool WIDE>
struct ArgredColumnReader {
  typedef typename Op::Bits Bits;
  typedef ArgredPack<Bits, ARGRED_COLUMNS> Item;
  Pointer top;
  ArgredLine line;
  int64_t column_stride;
  ArgredColumns<Op> columns;

  ARGRED_FN Item load(uint32_t index) const ARGRED_THREAD {
    const Pointer first = top + argred_offset(line, index);
    if (WIDE) return argred_load<Bits, ARGRED_COLUMNS, true>(first);
    return argred_gather<Bits, ARGRED_COLUMNS>(first, column_stride);
  }
  ARGRED_FN void add(Item item, uint32_t index) ARGRED_THREAD {
    ARGRED_UNROLL
    for (int column = 0; column < ARGRED_COLUMNS; column++) {
      columns.states[column] = Op::add(columns.states[column], argred_element(item, column), index);
    }
  }
};

template <typename Op>
ARGRED_FN ArgredColumns<Op> argred_empty_columns() {
  ArgredColumns<Op> columns;
  ARGRED_UNROLL
  for (int column = 0; column < ARGRED_COLUMNS; column++) columns.states[column] = Op::identity();
  return columns;
}

// The share of some columns that falls to one of their `lanes`.
template <typename Op, typename Pointer>
ARGRED_FN ArgredColumns<Op> argred_reduce_columns(Pointer top, ArgredLayout layout, uint32_t lane,
                                                  uint32_t lanes) {
  const ArgredAxes axes = layout.reduced;
  const uint32_t length = argred_count<uint32_t>(axes);
  const int64_t stride = layout.kept.strides[layout.kept.rank - 1];
  if (ARGRED_COLUMNS > 1 && stride == 1 && argred_until_aligned<ARGRED_COLUMNS>(top) == 0 &&
      argred_strides_are_multiples(axes, ARGRED_COLUMNS)) {
    const ArgredColumnReader<Op, Pointer, true> reader = {top, argred_line(axes), 1,
                                                          argred_empty_columns<Op>()};
    return argred_visit<4>(reader, lane, length, lanes).columns;
  }
  const ArgredColumnReader<Op, Pointer, false> reader = {top, argred_line(axes), stride,
                                                         argred_empty_columns<Op>()};
  return argred_visit<4>(reader, lane, length, lanes).columns;
}

// Threads at y = 0 get the merge over y. The whole threadgroup must call this together; its height
// is a power of two, and `scratch` has room for half of its threads.
template <typename Op>
ARGRED_FN ArgredColumns<Op> argred_merge_down(ArgredColumns<Op> mine, uint3 position, uint3 size,
                                              ARGRED_THREADGROUP typename Op::State* scratch) {
  const uint32_t me = position.y * size.x + position.x;
  ARGRED_NO_UNROLL
  for (uint32_t takers = size.y / 2 * size.x; takers >= size.x; takers /= 2) {
    ARGRED_UNROLL
    for (uint32_t column = 0; column < ARGRED_COLUMNS; column++) {
      if (me >= takers && me < 2 * takers) {
        scratch[column * takers + me - takers] = mine.states[column];
      }
    }
    argred_barrier();
    ARGRED_UNROLL
    for (uint32_t column = 0; column < ARGRED_COLUMNS; column++) {
      if (me < takers) {
        mine.states[column] = Op::merge(mine.states[column], scratch[column * takers + me]);
      }
    }
    argred_barrier();
  }
  return mine;
}
