#include "threads.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace argred {
namespace {

// Long enough to span the Python between two calls in a loop. A helper yields while it polls.
constexpr auto kPollTime = std::chrono::microseconds(200);

// Ranges go to whichever thread asks first, so a helper that wakes late delays nobody.
constexpr int64_t kRangesPerThread = 16;

class Job {
 public:
  Job(int64_t count, int threads, const std::function<void(int64_t, int64_t)>& body)
      : count_(count),
        range_(std::max<int64_t>(count / (threads * kRangesPerThread), 1)),
        body_(body) {}

  // False if no range was left.
  bool run_one_range() {
    const int64_t begin = next_.fetch_add(range_, std::memory_order_relaxed);
    if (begin >= count_) return false;
    body_(begin, std::min(begin + range_, count_));
    return true;
  }

  void run() {
    while (run_one_range()) {
    }
  }

 private:
  const int64_t count_;
  const int64_t range_;
  const std::function<void(int64_t, int64_t)>& body_;
  std::atomic<int64_t> next_ = 0;
};

// Serves one job at a time. The job's owner offers seats, and a helper joins by taking one.
class Pool {
 public:
  void run(Job& job, int helpers) {
    std::unique_lock owner(owner_, std::defer_lock);
    while (!owner.try_lock()) {
      if (!job.run_one_range()) return;
    }
    for (; started_ < helpers; started_++) std::thread(&Pool::help, this).detach();

    job_ = &job;
    finished_ = 0;
    seats_ = helpers;
    wake_one();
    job.run();
    const int joined = helpers - seats_.exchange(0);
    while (finished_ != joined) std::this_thread::yield();
  }

 private:
  [[noreturn]] void help() {
    for (;;) {
      while (!poll_for_seat()) {
        std::unique_lock lock(sleep_);
        offered_.wait(lock, [this] { return seats_ > 0; });
      }
      // Helpers wake one another, so that the owner pays for one system call at most.
      wake_one();
      wake_one();
      job_->run();
      finished_++;
    }
  }

  bool poll_for_seat() {
    const auto deadline = std::chrono::steady_clock::now() + kPollTime;
    polling_++;
    bool seated;
    while (!(seated = take_seat()) && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    polling_--;
    return seated;
  }

  bool take_seat() {
    for (int seats = seats_; seats > 0;) {
      if (seats_.compare_exchange_weak(seats, seats - 1)) return true;
    }
    return false;
  }

  void wake_one() {
    if (seats_ <= polling_) return;
    // A helper that saw no seat is either asleep or about to look again once the lock is free.
    std::unique_lock{sleep_}.unlock();
    offered_.notify_one();
  }

  std::mutex owner_;
  int started_ = 0;
  Job* job_ = nullptr;
  std::atomic<int> seats_ = 0;
  std::atomic<int> polling_ = 0;
  std::atomic<int> finished_ = 0;
  std::mutex sleep_;
  std::condition_variable offered_;
};

// Never destroyed, since MLX's streams may still be running when static destructors do. The child
// of a fork has none of the helpers and may have inherited held locks, so it starts afresh.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int64_t)>& body) {
  threads = int(std::min<int64_t>(threads, count));
  if (threads <= 1) return body(0, count);
  Job job(count, threads, body);
  pool->run(job, threads - 1);
}

}  // namespace argred
