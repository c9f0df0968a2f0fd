// The best k elements of each row, on raw memory.
#pragma once

#include <cstdint>

#include "../runtime/engine.h"
#include "../runtime/layout.h"

namespace argred {

struct Selection {
  int64_t k;          // from 1 to a row's length
  int64_t rank_step;  // the product of the result's axes after that of the ranks
  bool ties_last;
  bool sorted = true;
  const int32_t* lengths = nullptr;  // one a row, in the order of the results, and not yet clipped
  bool of_bools = false;             // whose padding is then 0 or 1
};

// Writes each row's indices, best first, and unless `values` is null the elements at them.
// `layout` must have k ranks.
void top_k(const Engine& engine, Ordering ordering, const Layout& layout, Selection selection,
           const void* input, uint32_t* indices, void* values);

}  // namespace argred
