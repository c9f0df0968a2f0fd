// Many small bundles of neighbouring lines, as in (N, 8, 3) over axis 1. Positions fit in a Word.
#pragma once

#include <algorithm>

#include "../isa.h"
#include "columns.h"
#include "leaders.h"

namespace argred {
namespace {

constexpr int kSegments = kVectorBytes / kSegmentBytes;

template <typename Word, typename Load>
ARGRED_FN Leaders<Word> search_lanes(ArgredOrder<Word> order, int64_t length, Load load_row) {
  Leaders<Word> leaders;
  Vector<Word> position = {};
  for (int64_t row = 0; row < length; row++, position += 1) {
    leaders.add(order, load_row(row), position);
  }
  return leaders;
}

// Whether `lanes` elements can be loaded from every row of bundles `first` to `last`.
template <typename Word>
ARGRED_FN bool loadable(const Panel<Word>& panel, int64_t first, int64_t last, int64_t lanes) {
  const Word* highest =
      panel.at(panel.pitch > 0 ? last : first, panel.step > 0 ? panel.length - 1 : 0);
  return panel.end - highest >= lanes;
}

// Each store spills past its bundle, onto lines that are written later.
template <typename Word>
void search_bundles(const ArgredOrder<Word>& shared_order, const Panel<Word>& shared_panel,
                    Winners<Word>& winners) {
  constexpr int kSide = kSegmentLanes<Word>;
  const ArgredOrder<Word> order = local_order(shared_order);
  const Panel<Word> panel = shared_panel;
  const int64_t width = panel.width;

  for (int64_t bundle = 0; bundle < panel.count;) {
    const Word* first = panel.at(bundle, 0);
    const int64_t line = bundle * width, last = bundle + kSegments - 1;
    if (width <= kSide && last < panel.count && loadable(panel, bundle, last, kSide)) {
      const Leaders<Word> leaders = search_lanes(order, panel.length, [&](int64_t row) {
        return load_segments(first + row * panel.step, panel.pitch);
      });
      for (int segment = 0; segment < kSegments; segment++) {
        leaders.template save<kSide>(segment * kSide, winners, line + segment * width);
      }
      bundle += kSegments;
    } else if (loadable(panel, bundle, bundle, width + kLanes<Word>)) {
      for (int64_t lane = 0; lane < width; lane += kLanes<Word>) {
        const Leaders<Word> leaders = search_lanes(order, panel.length, [&](int64_t row) {
          return load<Vector<Word>>(first + lane + row * panel.step);
        });
        leaders.save(0, winners, line + lane);
      }
      bundle++;
    } else {
      Winners<Word> own;
      search_columns(shared_order, {first, width, 1, panel.length, panel.step, panel.end}, own);
      std::copy_n(own.keys, width, winners.keys + line);
      std::copy_n(own.positions, width, winners.positions + line);
      bundle++;
    }
  }
}

}  // namespace
}  // namespace argred
