// How a layout is cut into panels and shared among threads. It knows nothing of the operator.
#pragma once

#include <cstdint>
#include <vector>

#include "layout.h"
#include "panel.h"
#include "threads.h"

namespace argred {

enum class Traversal { kLongRows, kShortRows, kColumns, kBundles };

// `count` lines or bundles of `length` elements, the first of which is at `origin`.
struct Chunk {
  Place origin;
  int64_t count;
  int64_t length;
};

class Plan {
 public:
  Plan(const Layout& layout, int element_bytes, Budget budget);

  // Chunks are numbered in the order of memory.
  Chunk chunk(int64_t number) const;

  // Numbers the chunks that have the same outputs in a run instead, and returns a run's length.
  int64_t group_by_outputs();

  // How many pieces of work keep the threads busy.
  int64_t wanted_chunks() const;

  // A chunk of the input that starts at `data`.
  template <typename Word>
  Panel<Word> panel(Chunk chunk, const Word* data, const Word* end) const {
    return {.data = data + chunk.origin.input,
            .count = chunk.count,
            .pitch = across.stride.input,
            .length = chunk.length,
            .step = along.stride.input,
            .end = end,
            .width = width};
  }

  Traversal traversal;
  Axis along;   // the reduced axis that a line follows
  Axis across;  // the axis from one line of a chunk to the next, which may be reduced too
  // For kBundles, the lines at each step of `across`. Their outputs follow on without a gap.
  int64_t width = 1;
  int threads;
  int64_t chunks;
  // Whether an output has several lines, whose results must be merged. Two chunks have either the
  // same outputs or none in common.
  bool merges;

 private:
  enum class Role { kAlong, kAcross, kOther };

  // An axis in pieces of `piece` elements. The last piece takes what is left over.
  struct Cut {
    Axis axis;
    Role role;
    int64_t piece;
    int64_t pieces;
  };

  void choose_traversal(std::vector<Axis>& others, int element_bytes);

  std::vector<Cut> cuts_;
};

}  // namespace argred
