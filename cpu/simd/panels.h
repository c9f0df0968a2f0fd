// How the searches and the reductions step through a panel: in bands, transposed, or by bundles.
#pragma once

#include <algorithm>

#include "loads.h"

namespace argred {
namespace {

// Rows read while a vector's results stay in registers. Twice as many, with the next band beside
// them, crowd the L1 cache and take up to a quarter longer.
constexpr int kBandRows = 4;

// The same for panels of a few vectors, whose whole band stays in the L1 cache.
constexpr int kNarrowBandRows = 32;
constexpr int kNarrowVectors = 4;
static_assert(kNarrowBandRows * kNarrowVectors * kVectorBytes <= kBandRows * kMaxPanelBytes,
              "both kinds of band are packed into one buffer");

constexpr int kBandLookahead = 8192;

template <typename Word>
ARGRED_FN bool readable_in_place(const Panel<Word>& band) {
  const Word* highest = std::max(band.data, band.at(0, band.length - 1));
  return band.pitch == 1 && band.end - highest >= kLanes<Word>;
}

// `band` with its lines side by side in `buffer`, and its rows padded to a vector.
template <typename Word>
__attribute__((noinline)) Panel<Word> packed(const Panel<Word>& band, Word* buffer) {
  const int64_t width = std::max<int64_t>(band.count, kLanes<Word>);
  for (int64_t row = 0; row < band.length; row++) {
    store(buffer + row * width, Vector<Word>{});
    pack(buffer + row * width, band.at(0, row), band.count, band.pitch);
  }
  return {buffer, band.count, 1, band.length, width, buffer + band.length * width};
}

template <typename Word>
ARGRED_FN int64_t band_rows(const Panel<Word>& panel) {
  return panel.count <= kNarrowVectors * kLanes<Word> ? kNarrowBandRows : kBandRows;
}

// A band is read down its columns, which the hardware's prefetcher does not follow. So each load
// asks for the next vector, in the order of memory, of the next band, or of a later one if they are
// small. After the last band of a strip comes the first of the strip beside it.
template <typename Word>
class BandPrefetcher {
 public:
  // The band starts at row `first` of a panel of `length` rows.
  ARGRED_FN BandPrefetcher(const Panel<Word>& band, int64_t first, int64_t length)
      : first_(band.data),
        row_bytes_(band.count * sizeof(Word)),
        step_(band.step * int64_t(sizeof(Word))) {
    const int64_t band_bytes = band.length * step_;
    row_ = band_bytes * (kBandLookahead / (std::abs(band_bytes) + 1) + 1);
    if (first + band.length == length && step_ >= 2 * row_bytes_) row_ = row_bytes_ - first * step_;
  }

  ARGRED_FN void next() {
    prefetch(first_, row_ + within_);
    within_ += kVectorBytes;
    if (within_ >= row_bytes_) within_ = 0, row_ += step_;
  }

 private:
  const Word* const first_;
  const int64_t row_bytes_, step_;
  int64_t row_, within_ = 0;
};

// `rows` rows of `panel` from `first` on, in place or in `buffer`, ready for vector loads.
template <typename Word>
ARGRED_FN Panel<Word> band_at(Panel<Word> panel, int64_t first, int64_t rows, Word* buffer) {
  panel.data = panel.at(0, first);
  panel.length = rows;
  return readable_in_place(panel) ? panel : packed(panel, buffer);
}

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

constexpr int kSegments = kVectorBytes / kSegmentBytes;

// Whether `lanes` elements can be loaded from every row of bundles `first` to `last`.
template <typename Word>
ARGRED_FN bool loadable(const Panel<Word>& panel, int64_t first, int64_t last, int64_t lanes) {
  const Word* highest =
      panel.at(panel.pitch > 0 ? last : first, panel.step > 0 ? panel.length - 1 : 0);
  return panel.end - highest >= lanes;
}

// Gives each bundle to the widest of three readers that may load it, with the number of its first
// line. `by_segments` takes kSegments bundles, `by_vector` a vector of one bundle's lines, and
// `by_columns` a panel. What each writes may spill onto lines that are written later.
template <typename Word>
ARGRED_FN void for_each_bundle(const Panel<Word>& panel, auto by_segments, auto by_vector,
                               auto by_columns) {
  constexpr int kSide = kSegmentLanes<Word>;
  const int64_t width = panel.width;
  for (int64_t bundle = 0; bundle < panel.count; bundle++) {
    const Word* const first = panel.at(bundle, 0);
    const int64_t line = bundle * width, last = bundle + kSegments - 1;
    if (width <= kSide && last < panel.count && loadable(panel, bundle, last, kSide)) {
      by_segments(
          line, [&](int64_t row) { return load_segments(first + row * panel.step, panel.pitch); });
      bundle = last;
    } else if (loadable(panel, bundle, bundle, width + kLanes<Word>)) {
      for (int64_t lane = 0; lane < width; lane += kLanes<Word>) {
        by_vector(line + lane, [&](int64_t row) {
          prefetch(first + lane + row * panel.step, kRowLookahead);
          return load<Vector<Word>>(first + lane + row * panel.step);
        });
      }
    } else {
      by_columns(line, Panel<Word>{first, width, 1, panel.length, panel.step, panel.end});
    }
  }
}

}  // namespace
}  // namespace argred
