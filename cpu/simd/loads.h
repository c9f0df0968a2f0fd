// Ways to bring strided elements into neighbouring lanes.
#pragma once

#include <algorithm>

#include "vector.h"

namespace argred {
namespace {

// Rows are searched in blocks. A longer block has fewer reductions across lanes, but takes longer
// to search a second time.
constexpr int kBlockVectors = 16;
template <typename Word>
constexpr int64_t kBlockElements = kBlockVectors * kLanes<Word>;

// Bytes. The hardware's prefetcher alone stops at each page.
constexpr int kRowLookahead = 2048;

// Asks for the cache line `bytes` past `from`, which need not exist.
ARGRED_FN void prefetch(const void* from, int64_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(from) + bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

template <typename Word, typename Stride>
ARGRED_FN void pack_by(Word* __restrict target, const Word* source, int64_t count, Stride stride) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) target[i] = load<Word>(source + i * stride);
}

// Copies `count` elements that lie `stride` apart. A constant stride lets the compiler vectorise.
template <typename Word>
__attribute__((noinline)) void pack(Word* target, const Word* source, int64_t count,
                                    int64_t stride) {
  switch (stride) {
    case -1:
      return pack_by(target, source, count, std::integral_constant<int, -1>());
    case 1:
      return pack_by(target, source, count, std::integral_constant<int, 1>());
    case 2:
      return pack_by(target, source, count, std::integral_constant<int, 2>());
    case 3:
      return pack_by(target, source, count, std::integral_constant<int, 3>());
    case 4:
      return pack_by(target, source, count, std::integral_constant<int, 4>());
    default:
      return pack_by(target, source, count, stride);
  }
}

// Reads one segment from each of kLanes rows. Lane r of `columns[c]` becomes element c of row r.
template <typename Word>
ARGRED_FN void load_transposed(const Word* first, int64_t pitch,
                               Vector<Word> (&columns)[kSegmentLanes<Word>]) {
  constexpr int kSide = kSegmentLanes<Word>;
#pragma GCC unroll 16
  for (int i = 0; i < kSide; i++) columns[i] = load_segments(first + i * pitch, kSide * pitch);

  // log2(side) perfect shuffles transpose a square.
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(kSide); round++) {
    Vector<Word> zipped[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; i++) {
      zipped[2 * i] = zip<Word, 0>(columns[i], columns[i + kSide / 2]);
      zipped[2 * i + 1] = zip<Word, 1>(columns[i], columns[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; i++) columns[i] = zipped[i];
  }
}

// pack_panel for lines that are neighbours in memory, and at least a vector long.
template <typename Word>
ARGRED_FN void pack_transposed(Panel<Word> panel, Word* target, int64_t pitch) {
  constexpr int kSide = kSegmentLanes<Word>;
  for (int64_t next = 0; next < panel.length; next += kLanes<Word>) {
    const int64_t position = std::min(next, panel.length - kLanes<Word>);
    for (int64_t next_line = 0; next_line < panel.count; next_line += kSide) {
      const int64_t line = std::max<int64_t>(std::min(next_line, panel.count - kSide), 0);
      Vector<Word> lines[kSide];
      load_transposed(panel.at(line, position), panel.step, lines);
#pragma GCC unroll 16
      for (int i = 0; i < kSide; i++) {
        if (i < panel.count) store(target + (line + i) * pitch + position, lines[i]);
      }
    }
  }
}

// Copies each line of `panel` to neighbouring elements. The copies start `pitch` apart.
template <typename Word>
void pack_panel(const Panel<Word>& shared_panel, Word* target, int64_t pitch) {
  Panel<Word> panel = shared_panel;
  if (panel.pitch == 1 && panel.count > 1 && panel.step > 1) {
    // Fewer lines than fill a segment are read past the last, which the input's end may not allow.
    Panel<Word> safe = panel;
    while (safe.length > 0 && panel.end - safe.at(0, safe.length - 1) < kSegmentLanes<Word>) {
      safe.length--;
    }
    if (safe.length >= kLanes<Word>) {
      pack_transposed(safe, target, pitch);
      if (safe.length == panel.length) return;
      panel.data = panel.at(0, safe.length);
      panel.length -= safe.length;
      target += safe.length;
    }
  }
  for (int64_t line = 0; line < panel.count; line++) {
    if (panel.step == 1 && panel.length == kLanes<Word>) {
      store(target + line * pitch, load<Vector<Word>>(panel.at(line, 0)));
    } else {
      pack(target + line * pitch, panel.at(line, 0), panel.length, panel.step);
    }
  }
}

}  // namespace
}  // namespace argred
