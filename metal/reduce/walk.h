// The order in which a reduction walks its input: that of memory, whatever the order of the axes.
#pragma once

#include "../common/layout.h"

// `axes`, sorted so that the distances of their counterparts in `input` fall.
template <int RANK>
ARGRED_FN ArgredAxes<RANK> argred_in_memory_order(ArgredAxes<RANK> axes, ArgredAxes<RANK> input) {
  ARGRED_UNROLL
  for (int round = 0; round < RANK; round++) {
    ARGRED_UNROLL
    for (int axis = round % 2; axis + 1 < RANK; axis += 2) {
      const int64_t outer = input.strides[axis], inner = input.strides[axis + 1];
      const int64_t strides[2] = {axes.strides[axis], axes.strides[axis + 1]};
      const uint32_t sizes[2] = {axes.sizes[axis], axes.sizes[axis + 1]};
      if (argred_distance(outer) < argred_distance(inner)) {
        input.strides[axis] = inner;
        input.strides[axis + 1] = outer;
        axes.strides[axis] = strides[1];
        axes.strides[axis + 1] = strides[0];
        axes.sizes[axis] = sizes[1];
        axes.sizes[axis + 1] = sizes[0];
      }
    }
  }
  return axes;
}

// Threads number the outputs in the order of `kept`.
struct ArgredWalk {
  ArgredKept kept;
  ArgredKept outputs;  // the same axes, with the strides of the result
  bool in_order;       // whether that is the order of the result too
  ArgredLine line;
  int64_t origin;  // where the first output's line starts
};

// The reduced axes keep their order and direction where the op needs indices.
ARGRED_FN ArgredWalk argred_walk(ArgredLayout layout, bool indexed) {
  ArgredKept outputs = layout.kept;
  int64_t stride = 1;
  bool in_order = true;
  ARGRED_UNROLL
  for (int axis = ARGRED_KEPT_RANK - 1; axis >= 0; axis--) {
    outputs.strides[axis] = stride;
    stride *= outputs.sizes[axis];
    if (axis > 0) {
      in_order &= argred_distance(layout.kept.strides[axis - 1]) >=
                  argred_distance(layout.kept.strides[axis]);
    }
  }
  if (!indexed) layout.reduced = argred_in_memory_order(layout.reduced, layout.reduced);
  // Turning a reversed axis round lets it have wide loads. Short rows would feel the test for it.
  const int last = ARGRED_REDUCED_RANK - 1;
  int64_t origin = 0;
  if (!indexed && (ARGRED_LONG_ROWS || last > 0) && layout.reduced.strides[last] == -1) {
    layout.reduced.strides[last] = 1;
    origin = 1 - int64_t(layout.reduced.sizes[last]);
  }
  return {argred_in_memory_order(layout.kept, layout.kept),
          argred_in_memory_order(outputs, layout.kept), in_order, argred_line(layout.reduced),
          origin};
}

// The place in the result of the output with this number.
template <typename Count>
ARGRED_FN Count argred_output(ArgredWalk walk, Count number) {
  return walk.in_order ? number : Count(argred_offset(walk.outputs, number));
}

// Whether neighbouring outputs are closer than one output's elements are. A run of fewer than
// `pack_length` elements counts as one element, as in View.problem.
ARGRED_FN bool argred_has_columns(ArgredWalk walk, uint32_t pack_length) {
  uint64_t reduced = argred_distance(walk.line.stride);
  if (walk.line.runs > 1 && walk.line.run < pack_length) {
    reduced = ~uint64_t(0);
    ARGRED_UNROLL
    for (int axis = 0; axis < ARGRED_REDUCED_RANK; axis++) {
      reduced = min(reduced, argred_distance(walk.line.outer.strides[axis]));
    }
  }
  return argred_distance(walk.kept.strides[ARGRED_KEPT_RANK - 1]) < reduced;
}
