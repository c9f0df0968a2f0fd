// Ways to bring strided elements into neighbouring lanes.
#pragma once

#include "vector.h"

namespace argred {
namespace {

constexpr int kCacheLineBytes = 64;

// Asks for the cache line `bytes` past `from`, which need not exist.
ARGRED_FN void prefetch(const void* from, int64_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + bytes));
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

}  // namespace
}  // namespace argred
