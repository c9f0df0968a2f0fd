// Contiguous lines whose positions fit in a Word, transposed in registers to one line in each lane.
#pragma once

#include <algorithm>

#include "../runtime/isa.h"
#include "../simd/panels.h"
#include "columns.h"
#include "leaders.h"

namespace argred {
namespace {

// Searches kLanes rows. A row shorter than a segment is read past its end.
template <typename Word>
ARGRED_FN Leaders<Word> search_transposed(ArgredOrder<Word> order, const Word* first, int64_t pitch,
                                          int64_t length) {
  constexpr int kSide = kSegmentLanes<Word>;
  const int64_t last = std::max<int64_t>(length - kSide, 0);
  Leaders<Word> leaders;
  for (int64_t next = 0; next < length; next += kSide) {
    const int64_t start = std::min(next, last);
    Vector<Word> columns[kSide];
    load_transposed(first + start, pitch, columns);
    prefetch_transposed(first, next);
    Vector<Word> position = Vector<Word>{} + Word(start);
#pragma GCC unroll 16
    for (int column = 0; column < kSide; column++, position += 1) {
      if (column == length) break;
      leaders.add(order, columns[column], position);
    }
  }
  return leaders;
}

template <typename Word>
void search_short_rows(const ArgredOrder<Word>& shared_order, const Panel<Word>& shared_panel,
                       Winners<Word>& winners) {
  const ArgredOrder<Word> order = local_order(shared_order);
  const Panel<Word> panel = shared_panel;
  if (!transposable(panel)) return search_columns(shared_order, shared_panel, winners);
  for (int64_t next = 0; next < panel.count; next += kLanes<Word>) {
    const int64_t line = std::min(next, panel.count - kLanes<Word>);
    search_transposed(order, panel.at(line, 0), panel.pitch, panel.length).save(0, winners, line);
  }
}

}  // namespace
}  // namespace argred
