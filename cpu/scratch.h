// Memory for kernels to work in.
#pragma once

#include <cstdint>
#include <memory>

#include "shortlist.h"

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

}  // namespace argred
