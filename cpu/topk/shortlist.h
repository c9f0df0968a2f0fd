// What the top-k kernels read and write. The caller owns all the memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "../runtime/panel.h"

namespace argred {

// A key that is at least as wide as an index, so that a lane of keys can also count them.
template <typename Word>
using WideKey = std::conditional_t<sizeof(Word) == 8, uint64_t, uint32_t>;

// Elements are tested this many at a time, one for each bit of a mask. Arrays of keys need as much
// room past their end.
constexpr int64_t kMaskElements = 64;

// No instruction set's blocks are shorter.
constexpr int64_t kMinBlockBytes = 256;

template <typename Key>
struct Entries {
  Key* keys;
  uint32_t* indices;

  Entries from(int64_t first) const { return {keys + first, indices + first}; }

  void copy_to(Entries to, int64_t count) const {
    std::memcpy(to.keys, keys, count * sizeof(Key));
    std::memcpy(to.indices, indices, count * sizeof(uint32_t));
  }
};

// The elements of a row so far that may be among its best k. Of equal keys, the earlier entry wins.
template <typename Key>
struct Shortlist {
  Entries<Key> entries;
  int64_t k;
  int64_t capacity;  // the row's length, or at least k + kMaskElements
  int64_t count = 0;
  Key bar = 0;  // no entry's key is lower, and k elements of the row reach it
};

// Nearly k elements above the bar may follow k that tie with it.
constexpr int64_t shortlist_capacity(int64_t k, int64_t length) {
  return std::min(2 * k + 2 * kMaskElements, length);
}

// Memory that a kernel may overwrite.
template <typename Word>
struct Workspace {
  Entries<WideKey<Word>> spare;  // as long as a shortlist's capacity
  Word* block_ranks;             // one for each kMinBlockBytes of a piece, rounded up
};

// Neighbouring elements of a row. Only the first or the last to come may be under kMaskElements.
template <typename Word>
struct Piece {
  const Word* data;
  int64_t length;
  int64_t first_index;
  bool ties_last;  // if so, a row's pieces come last first
};

// The limits of the kernel that keeps one line in each lane. Positions must also fit in a Word.
constexpr int kMaxLaneK = 32;
constexpr int kMaxLaneLength = 512;

// Where the ranked indices of a panel's lines go.
struct Rankings {
  uint32_t* indices;
  int64_t pitch;  // from one line to the next
  int64_t step;   // from one rank to the next
};

}  // namespace argred
