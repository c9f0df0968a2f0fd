// One line in each lane. Takes any panel, and is fastest when the lines are neighbours in memory.
#pragma once

#include <algorithm>

#include "../runtime/isa.h"
#include "../simd/panels.h"
#include "leaders.h"

namespace argred {
namespace {

// Reading narrow rows as wide ones must leave this many rows to repay the scalar merge of its
// lanes.
constexpr int kMinWideRows = 4;

// The leaders of every line of a panel, for as many rows as a Word can count.
template <typename Word>
struct PanelLeaders {
  alignas(kVectorBytes) Word keys[kMaxLines<Word>];
  alignas(kVectorBytes) Word positions[kMaxLines<Word>];
};

// Adds the rows of `band`, whose pitch is 1 and which starts at position `first`.
template <typename Word>
ARGRED_FN void add_band(ArgredOrder<Word> order, Panel<Word> band, Word first,
                        BandPrefetcher<Word> prefetcher, PanelLeaders<Word>& all) {
  using V = Vector<Word>;
  const int64_t last = std::max<int64_t>(band.count - kLanes<Word>, 0);
  for (int64_t next = 0; next < band.count; next += kLanes<Word>) {
    const int64_t line = std::min(next, last);
    Leaders<Word> leaders;
    if (first != 0) leaders = {load<V>(all.keys + line), load<V>(all.positions + line)};
    V position = V{} + first;
    for (int64_t row = 0; row < band.length; row++, position += 1) {
      prefetcher.next();
      leaders.add(order, load<V>(band.data + line + row * band.step), position);
    }
    store(all.keys + line, leaders.keys);
    store(all.positions + line, leaders.positions);
  }
}

template <typename Word>
void search_bands(const ArgredOrder<Word>& shared_order, const Panel<Word>& panel,
                  Winners<Word>& winners) {
  const ArgredOrder<Word> order = local_order(shared_order);
  const int64_t count = panel.count;
  const int64_t rows = band_rows(panel);
  alignas(kVectorBytes) Word buffer[kBandRows * kMaxLines<Word>];
  PanelLeaders<Word> leaders;

  for (int64_t base = 0; base < panel.length; base += kCountable<Word>) {
    const int64_t stop = std::min(base + kCountable<Word>, panel.length);
    for (int64_t row = base; row < stop; row += rows) {
      const Panel<Word> band = band_at(panel, row, std::min(rows, stop - row), buffer);
      add_band(order, band, Word(row - base), {band, row, panel.length}, leaders);
    }
    for (int64_t line = 0; line < count; line++) {
      if (base == 0 || leaders.keys[line] > winners.keys[line]) {
        winners.keys[line] = leaders.keys[line];
        winners.positions[line] = uint32_t(base + leaders.positions[line]);
      }
    }
  }
}

// Rows narrower than a vector: reads `copies` of them as one wide row, then merges each line's
// lanes.
template <typename Word>
void search_as_wide_rows(const ArgredOrder<Word>& order, const Panel<Word>& panel, int64_t copies,
                         Winners<Word>& winners) {
  Panel<Word> wide = panel;
  wide.count = (copies - 1) * panel.step + panel.count;
  wide.length = panel.length / copies;
  wide.step = copies * panel.step;
  Winners<Word> lanes;
  search_bands(order, wide, lanes);

  // The rows left over. There is always at least one, so that `winners` gets a start.
  const int64_t done = std::min(wide.length * copies, panel.length - 1);
  Panel<Word> rest = panel;
  rest.data = panel.at(0, done);
  rest.length = panel.length - done;
  search_bands(order, rest, winners);

  for (int64_t line = 0; line < panel.count; line++) {
    Word key = winners.keys[line];
    for (int64_t row = 0; row < copies; row++) {
      key = greater_of(key, lanes.keys[row * panel.step + line]);
    }
    uint32_t position = key == winners.keys[line] ? done + winners.positions[line] : UINT32_MAX;
    for (int64_t row = 0; row < copies; row++) {
      const int64_t lane = row * panel.step + line;
      const uint32_t loser = -uint32_t(lanes.keys[lane] != key);
      position = std::min(position, uint32_t(lanes.positions[lane] * copies + row) | loser);
    }
    winners.keys[line] = key;
    winners.positions[line] = position;
  }
}

template <typename Word>
void search_columns(const ArgredOrder<Word>& order, const Panel<Word>& panel,
                    Winners<Word>& winners) {
  if (panel.pitch == 1 && panel.count <= panel.step && 2 * panel.step <= kLanes<Word>) {
    const int64_t copies = kLanes<Word> / panel.step;
    if (panel.length >= kMinWideRows * copies)
      return search_as_wide_rows(order, panel, copies, winners);
  }
  search_bands(order, panel, winners);
}

}  // namespace
}  // namespace argred
