// Contiguous lines whose positions fit in a Word, transposed in registers to one line in each lane.
#pragma once

#include <algorithm>

#include "../isa.h"
#include "columns.h"
#include "leaders.h"
#include "loads.h"

namespace argred {
namespace {

// Bytes. This clears the rows in hand: 16 float32 rows of the longest kind, back to back.
constexpr int kTransposeLookahead = 4096;

// Transposing loads hop between rows, which the hardware's prefetcher does not follow. The round at
// `position` of the rows from `first` takes a square of vectors, so it asks for as much further on.
template <typename Word>
ARGRED_FN void prefetch_transposed(const Word* first, int64_t position) {
  for (int bytes = 0; bytes < kSegmentLanes<Word> * kVectorBytes; bytes += kCacheLineBytes) {
    prefetch(first, kTransposeLookahead + position * kVectorBytes + bytes);
  }
}

// Whether the lines fill a vector, and a segment can be loaded from each.
template <typename Word>
ARGRED_FN bool transposable(const Panel<Word>& panel) {
  const Word* highest = std::max(panel.data, panel.at(panel.count - 1, 0));
  return panel.count >= kLanes<Word> && panel.end - highest >= kSegmentLanes<Word>;
}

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
