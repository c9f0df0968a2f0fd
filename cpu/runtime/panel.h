// What a kernel reads. A Word is the unsigned integer as wide as an element, whatever its dtype.
#pragma once

#include <cstdint>
#include <cstring>

namespace argred {

constexpr int kCacheLineBytes = 64;
constexpr int kWidestVectorBytes = 64;

// This many elements fill the widest vector in any dtype.
constexpr int64_t kFullVector = kWidestVectorBytes;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// A panel has at most this many lines, so that what a kernel keeps for each stays in the L1 cache.
constexpr int kMaxPanelBytes = 4096;
template <typename Word>
constexpr int kMaxLines = kMaxPanelBytes / sizeof(Word);

// `count` lines of `length` elements, each of which is reduced. Distances are in elements.
template <typename Word>
struct Panel {
  const Word* data;
  int64_t count;
  int64_t pitch;  // from one line to the next
  int64_t length;
  int64_t step;     // from one element of a line to the next
  const Word* end;  // a load may run past its line, but not past this
  // Above 1, `count` and `pitch` describe bundles of this many lines, each next to the last.
  int64_t width = 1;

  const Word* at(int64_t line, int64_t position) const {
    return data + (line * pitch + position * step);
  }
};

// A Word or a vector of them. `array.view` can leave even a Word unaligned.
template <typename T>
inline T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <typename T>
inline void store(void* target, T value) {
  std::memcpy(target, &value, sizeof value);
}

}  // namespace argred
