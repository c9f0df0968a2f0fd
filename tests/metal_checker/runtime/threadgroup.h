// Runs one threadgroup, a fiber for each thread, and checks that its threads meet where they must.

#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <string>

#include "fiber.h"
#include "interface.h"

constexpr unsigned kSimdWidth = 32;
constexpr unsigned kMaxThreads = 256;
constexpr unsigned kMaxSimdgroups = kMaxThreads / kSimdWidth;
// Fills whatever has no defined value.
constexpr int kPoison = 0x7b;

// In the order of their bits in mem_flags.
enum Space { kDevice, kThreadgroup, kSpaceCount };

// The time of the last barrier that ordered each space.
using Fences = std::array<uint32_t, kSpaceCount>;
using LaneValue = std::array<char, 16>;

struct Thread {
  enum State { kReady, kAtSimdOperation, kAtBarrier, kFinished, kFaulted };

  Fiber fiber;
  CheckerIds ids;
  State state;
  // What the thread brought to the operation or barrier where it waits.
  LaneValue offer;
  unsigned uniform_argument;
  unsigned mem_flags;

  // Tells apart the places where threads wait, even inside one helper function.
  uint64_t call_stack_hash() const {
    uint64_t hash = 0;
    fiber.walk_calls([&](uintptr_t address) { hash = hash * 0x100000001b3 + address; });
    return hash;
  }
};

struct Fault {
  std::string message;
  const Thread* thread = nullptr;
};

class Threadgroup {
 public:
  Thread threads[kMaxThreads];
  Thread* running = nullptr;
  uint32_t number = 0;

  // The clock ticks at each barrier, and is never zero.
  uint32_t clock = 1;
  Fences fences{};
  Fences simdgroup_fences[kMaxSimdgroups]{};

  // The offers of the running simdgroup's last operation.
  LaneValue exchanged[kSimdWidth];
  unsigned lane_count = 0;

  // Runs the first `size` threads to their ends. Throws Fault.
  void run(unsigned size, void (*body)(), std::minstd_rand& random) {
    for (unsigned i = 0; i < size; i++) {
      threads[i].fiber.reset(body);
      threads[i].state = Thread::kReady;
    }
    // No order of simdgroups or lanes is promised, so a result must not depend on one.
    unsigned order[kMaxSimdgroups];
    const unsigned simdgroups = (size + kSimdWidth - 1) / kSimdWidth;
    std::iota(order, order + simdgroups, 0);
    do {
      std::shuffle(order, order + simdgroups, random);
      for (unsigned i = 0; i < simdgroups; i++) {
        lane_count = std::min(kSimdWidth, size - order[i] * kSimdWidth);
        run_simdgroup(order[i], random() % kSimdWidth);
      }
    } while (meet(threads, size, Thread::kAtBarrier, fences,
                  "threadgroup_barrier is not reached by all threads"));
  }

  // Called by the running thread, which continues once the others have arrived.
  void wait(Thread::State state, unsigned mem_flags = 0, unsigned uniform_argument = 0) {
    running->state = state;
    running->mem_flags = mem_flags;
    running->uniform_argument = uniform_argument;
    running->fiber.suspend();
  }

  // Called by the running thread. An exception could not unwind through the kernel.
  [[noreturn]] void fail(const char* message) {
    failure_ = message;
    wait(Thread::kFaulted);
    __builtin_unreachable();
  }

 private:
  // Runs a simdgroup until each lane has finished or waits at a threadgroup barrier.
  void run_simdgroup(unsigned simdgroup, unsigned lane_order) {
    Thread* lanes = threads + simdgroup * kSimdWidth;
    while (true) {
      for (unsigned i = 0; i < kSimdWidth; i++) {
        if ((i ^ lane_order) >= lane_count) continue;
        running = &lanes[i ^ lane_order];
        running->fiber.resume();
        if (running->state == Thread::kFaulted) throw Fault{failure_, running};
      }
      if (!meet(lanes, lane_count, Thread::kAtSimdOperation, simdgroup_fences[simdgroup],
                "simdgroup operation is not reached by all lanes")) {
        return;
      }
      for (unsigned i = 0; i < lane_count; i++) exchanged[i] = lanes[i].offer;
    }
  }

  // Whether the threads wait in `state`. If one does, all must, and at the same place.
  bool meet(Thread* begin, unsigned count, Thread::State state, Fences& ordered,
            const char* divergence) {
    Thread* end = begin + count;
    const Thread* first = std::find_if(begin, end, [&](Thread& t) { return t.state == state; });
    if (first == end) return false;

    const uint64_t place = first->call_stack_hash();
    for (Thread* other = begin; other != end; other++) {
      if (other->state != state || other->call_stack_hash() != place) {
        throw Fault{divergence, first};
      }
      if (other->uniform_argument != first->uniform_argument) {
        throw Fault{"shuffle argument must be the same in all lanes", other};
      }
    }
    if (first->mem_flags) clock++;
    for (int space = 0; space < kSpaceCount; space++) {
      if (first->mem_flags >> space & 1) ordered[space] = clock;
    }
    return true;
  }

  const char* failure_ = nullptr;
};

inline Threadgroup group;
