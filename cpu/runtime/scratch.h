// Memory for kernels to work in.
#pragma once

#include <cstdint>
#include <memory>

#include "../topk/shortlist.h"

namespace argred {

// Uninitialised memory that starts on a cache line, with the room past its end that kernels need.
template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : memory_(new T[count + kMaskElements + kCacheLineBytes]) {}

  T* at(int64_t offset) const {
    const auto gap = -reinterpret_cast<uintptr_t>(memory_.get()) % kCacheLineBytes;
    return memory_.get() + gap / sizeof(T) + offset;
  }

 private:
  std::unique_ptr<T[]> memory_;
};

// Equally long arrays of entries. One block stays with malloc from call to call, where several
// would go back to the system and fault in again.
template <typename Key>
class EntryTable {
 public:
  EntryTable(int64_t arrays, int64_t length)
      : pitch_((ceil_div(length, kMaskElements) + 1) * kMaskElements),
        memory_(arrays * pitch_ * kEntryBytes) {}

  Entries<Key> operator[](int64_t array) const {
    Key* const keys = reinterpret_cast<Key*>(memory_.at(array * pitch_ * kEntryBytes));
    return {keys, reinterpret_cast<uint32_t*>(keys + pitch_)};
  }

 private:
  static constexpr int64_t kEntryBytes = sizeof(Key) + sizeof(uint32_t);

  int64_t pitch_;
  Scratch<std::byte> memory_;
};

}  // namespace argred
