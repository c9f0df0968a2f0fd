// Where the input's elements lie. Every launch sees ARGRED_KEPT_RANK kept axes first, and
// ARGRED_REDUCED_RANK reduced axes last.
#pragma once

// Some axes, read as one in row-major order.
template <int RANK>
struct ArgredAxes {
  uint32_t sizes[RANK];
  int64_t strides[RANK];
};

typedef ArgredAxes<ARGRED_KEPT_RANK> ArgredKept;
typedef ArgredAxes<ARGRED_REDUCED_RANK> ArgredReduced;

struct ArgredLayout {
  ArgredKept kept;
  ArgredReduced reduced;
};

template <int RANK>
ARGRED_FN ArgredAxes<RANK> argred_axes(const ARGRED_CONSTANT int* sizes,
                                       const ARGRED_CONSTANT int64_t* strides) {
  ArgredAxes<RANK> axes;
  ARGRED_UNROLL
  for (int axis = 0; axis < RANK; axis++) {
    axes.sizes[axis] = sizes[axis];
    axes.strides[axis] = strides[axis];
  }
  return axes;
}

ARGRED_FN ArgredLayout argred_layout(const ARGRED_CONSTANT int* sizes,
                                     const ARGRED_CONSTANT int64_t* strides) {
  return {argred_axes<ARGRED_KEPT_RANK>(sizes, strides),
          argred_axes<ARGRED_REDUCED_RANK>(sizes + ARGRED_KEPT_RANK, strides + ARGRED_KEPT_RANK)};
}

template <typename Count, int RANK>
ARGRED_FN Count argred_count(ArgredAxes<RANK> axes) {
  Count count = 1;
  ARGRED_UNROLL
  for (int axis = 0; axis < RANK; axis++) count *= axes.sizes[axis];
  return count;
}

template <typename Count, int RANK>
ARGRED_FN int64_t argred_offset(ArgredAxes<RANK> axes, Count position) {
  int64_t offset = 0;
  ARGRED_UNROLL
  for (int axis = RANK - 1; axis > 0; axis--) {
    offset += int64_t(position % axes.sizes[axis]) * axes.strides[axis];
    position /= axes.sizes[axis];
  }
  return offset + int64_t(position) * axes.strides[0];
}

// Whether all strides but the last are multiples of `power_of_two`.
template <int RANK>
ARGRED_FN bool argred_outer_strides_align(ArgredAxes<RANK> axes, uint32_t power_of_two) {
  uint32_t low_bits = 0;
  ARGRED_UNROLL
  for (int axis = 0; axis < RANK - 1; axis++) low_bits |= uint32_t(axes.strides[axis]);
  return low_bits % power_of_two == 0;
}

// How far apart an axis's elements are. Those of a broadcast axis count as the farthest.
ARGRED_FN uint64_t argred_distance(int64_t stride) {
  return uint64_t(stride < 0 ? -stride : stride) - 1;
}

// The reduced axes as runs of evenly spaced elements. Strides often let a run span several axes,
// and each axis that it does not span costs a division for every load.
struct ArgredLine {
  ArgredReduced outer;  // numbers the runs: an axis within them has size 1 and stride 0 here
  uint32_t runs;
  uint32_t run;
  int64_t stride;
};

ARGRED_FN ArgredLine argred_line(ArgredReduced axes) {
  ArgredLine line = {axes, 1, 1, axes.strides[ARGRED_REDUCED_RANK - 1]};
  ARGRED_UNROLL
  for (int axis = ARGRED_REDUCED_RANK - 1; axis >= 0; axis--) {
    if (line.runs == 1 && axes.strides[axis] == line.run * line.stride) {
      line.run *= axes.sizes[axis];
      line.outer.sizes[axis] = 1;
      line.outer.strides[axis] = 0;
    } else {
      line.runs *= axes.sizes[axis];
    }
  }
  return line;
}

// A place in a line: its run, that run's offset, and its position there.
struct ArgredPlace {
  uint32_t run;
  int64_t offset;
  uint32_t within;
};

// Where `position` lies, if every run has `each` positions.
ARGRED_FN ArgredPlace argred_place(ArgredLine line, uint32_t position, uint32_t each) {
  if (line.runs == 1) return {0, 0, position};
  return {position / each, argred_offset(line.outer, position / each), position % each};
}

ARGRED_FN bool argred_is_contiguous(ArgredLine line) { return line.runs == 1 && line.stride == 1; }
