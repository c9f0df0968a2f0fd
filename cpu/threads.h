// One pool of helper threads for the process.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace argred {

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
