// One pool of helper threads for the process.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace argred {

// On two EPYC cores, a second thread sped up a row of 300 KB, and made no difference at 140 KB.
constexpr int64_t kBytesPerThread = 128 << 10;

// Packing an element, and writing an output, take about as long as reading this many bytes.
constexpr int64_t kPackingBytes = 8;
constexpr int64_t kOutputBytes = 16;

struct Budget {
  int threads;
  int64_t bytes_per_thread = kBytesPerThread;  // tests lower it, to split small inputs

  // For work that takes as long as reading `bytes`.
  int threads_for(double bytes) const {
    return int(std::clamp<double>(bytes / bytes_per_thread, 1, threads));
  }
};

// Calls `body(begin, end)` on ranges that cover [0, count) once, on the calling thread and up to
// `threads - 1` helpers, and returns when all are done. `body` must not throw.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int64_t)>& body);

// For sections much shorter than the sleep and wake-up that a contended std::mutex costs.
class alignas(64) SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) {
      while (held_.load(std::memory_order_relaxed)) std::this_thread::yield();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace argred
