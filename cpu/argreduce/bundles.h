// Many small bundles of neighbouring lines, as in (N, 8, 3) over axis 1. Positions fit in a Word.
#pragma once

#include <algorithm>

#include "../runtime/isa.h"
#include "columns.h"
#include "leaders.h"

namespace argred {
namespace {

template <typename Word, typename Load>
ARGRED_FN Leaders<Word> search_lanes(ArgredOrder<Word> order, int64_t length, Load load_row) {
  Leaders<Word> leaders;
  Vector<Word> position = {};
  for (int64_t row = 0; row < length; row++, position += 1) {
    leaders.add(order, load_row(row), position);
  }
  return leaders;
}

template <typename Word>
void search_bundles(const ArgredOrder<Word>& shared_order, const Panel<Word>& shared_panel,
                    Winners<Word>& winners) {
  constexpr int kSide = kSegmentLanes<Word>;
  const ArgredOrder<Word> order = local_order(shared_order);
  const Panel<Word> panel = shared_panel;
  for_each_bundle(
      panel,
      [&](int64_t line, auto load_row) {
        const Leaders<Word> leaders = search_lanes(order, panel.length, load_row);
        for (int segment = 0; segment < kSegments; segment++) {
          leaders.template save<kSide>(segment * kSide, winners, line + segment * panel.width);
        }
      },
      [&](int64_t line, auto load_row) {
        search_lanes(order, panel.length, load_row).save(0, winners, line);
      },
      [&](int64_t line, const Panel<Word>& bundle) {
        Winners<Word> own;
        search_columns(shared_order, bundle, own);
        std::copy_n(own.keys, bundle.count, winners.keys + line);
        std::copy_n(own.positions, bundle.count, winners.positions + line);
      });
}

}  // namespace
}  // namespace argred
