// How the rows of a top-k are read and shared among threads.
//
// A reduction may visit elements in the order of memory. A shortlist breaks ties by arrival, so
// here a row is always read in the order of its indices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "../runtime/engine.h"
#include "../runtime/layout.h"

namespace argred {

// `count` rows that follow one another along `across`, the first of which starts at `origin`.
struct Strip {
  Place origin;
  int64_t count;
};

// The indices from `begin` up to `end`.
struct Span {
  int64_t begin;
  int64_t end;

  int64_t length() const { return end - begin; }

  Span below(int64_t limit) const { return {begin, std::clamp(limit, begin, end)}; }

  // One of `parts` nearly equal parts. The lower a part's number, the more ties it wins.
  Span part(int64_t number, int64_t parts, bool ties_last) const {
    if (ties_last) number = parts - 1 - number;
    return {begin + length() * number / parts, begin + length() * (number + 1) / parts};
  }
};

class TopKPlan {
 public:
  enum class Method {
    kLanes,    // short rows and a small k: one row in each lane
    kInPlace,  // a shortlist for each contiguous row
    kPacked,   // the same, from copies of pieces of the rows
  };

  TopKPlan(const Layout& layout, int64_t k, int element_bytes, const Engine& engine);

  Strip strip(int64_t number) const;

  // How far a row's element `index` lies from its first.
  int64_t offset_of(int64_t index) const {
    return along.size() == 1 ? index * along[0].stride.input : place_of(along, index).input;
  }

  Method method;
  std::vector<Axis> along;  // the axes of a row, the one of neighbouring indices first
  Axis across;
  int64_t length;
  int64_t strip_rows;
  int64_t strips;
  int64_t parts = 1;  // of each row. Each has a shortlist of its own, and they are merged.
  int64_t piece_length;
  int threads;

 private:
  std::vector<Axis> others_;
};

}  // namespace argred
