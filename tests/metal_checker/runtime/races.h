// The history of one writable byte, from which races and uninitialised reads follow.

#pragma once

#include <algorithm>
#include <cstdint>

#include "threadgroup.h"

// Stands for one access, or for several that nothing orders among themselves.
struct Access {
  // The smallest unit that holds all of the threads that made them.
  enum Spread : uint8_t { kOneThread, kOneSimdgroup, kOneThreadgroup, kGrid };

  uint32_t time = 0;  // Zero if there has been none.
  uint32_t threadgroup = 0;
  uint8_t thread = 0;
  Spread spread = kOneThread;
  bool atomic = false;

  static Access now(bool atomic) {
    const auto thread = uint8_t(group.running->ids.thread_index_in_threadgroup);
    return {group.clock, group.number, thread, kOneThread, atomic};
  }

  Spread spread_with(const Access& next) const {
    if (threadgroup != next.threadgroup) return kGrid;
    if (thread / kSimdWidth != next.thread / kSimdWidth) return std::max(spread, kOneThreadgroup);
    return thread != next.thread ? std::max(spread, kOneSimdgroup) : spread;
  }

  bool happens_before(const Access& next, Space space) const {
    if (!time) return true;
    switch (spread_with(next)) {
      case kOneThread:
        return true;
      case kOneSimdgroup:
        if (time < group.simdgroup_fences[thread / kSimdWidth][space]) return true;
        [[fallthrough]];
      case kOneThreadgroup:
        return time < group.fences[space];
      default:
        return false;
    }
  }

  bool races_with(const Access& next, Space space) const {
    return !(atomic && next.atomic) && !happens_before(next, space);
  }

  void add(Access next, Space space) {
    if (!happens_before(next, space)) {
      next.spread = spread_with(next);
      next.atomic &= atomic;
    }
    *this = next;
  }
};

struct History {
  Access writes;
  Access reads;

  bool written() const { return writes.time != 0; }

  // Returns false if the access is a race.
  bool record(const Access& next, bool is_write, Space space) {
    if (writes.races_with(next, space) || (is_write && reads.races_with(next, space))) return false;
    (is_write ? writes : reads).add(next, space);
    return true;
  }
};
