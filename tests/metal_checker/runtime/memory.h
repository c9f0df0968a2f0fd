// The memory that a kernel may touch, and the check of each access to it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "races.h"
#include "threadgroup.h"

// Filled in by buffers.py.
struct Buffer {
  enum Role : size_t { kInput, kOutput, kFilledOutput };
  struct Axis {
    size_t stride, length;
  };

  Role role;
  uintptr_t address;
  uintptr_t begin, end;
  // Within [begin, end) lie gapless runs of `run` bytes, repeated along `axes`, outermost first.
  size_t run;
  size_t axis_count;
  Axis axes[8];

  bool holds(uintptr_t at, size_t size) const {
    if (at < begin || at >= end) return false;
    size_t offset = at - begin;
    for (size_t i = 0; i < axis_count; i++) {
      if (offset / axes[i].stride >= axes[i].length) return false;
      offset %= axes[i].stride;
    }
    return offset + size <= run;
  }
};

// How an access is made. A copy is of a whole struct, and so includes its padding.
enum class Manner { kPlain, kAtomic, kCopy };

class Memory {
 public:
  // `constants` is the kernel's own image, where its program-scope variables are.
  void bind(const Buffer* buffers, size_t count, const Buffer& constants) {
    readable_.clear();
    outputs_.clear();
    variables_.clear();
    arena_used_ = threadgroup_bytes_ = 0;
    for (const Buffer* buffer = buffers; buffer != buffers + count; buffer++) {
      if (buffer->role == Buffer::kInput) {
        readable_.push_back(*buffer);
      } else {
        outputs_.emplace_back(buffer->begin, buffer->end - buffer->begin,
                              buffer->role == Buffer::kFilledOutput);
      }
    }
    readable_.push_back(constants);
  }

  void begin_threadgroup() {
    for (Variable& variable : variables_) variable.region.forget();
  }

  uintptr_t threadgroup_variable(unsigned id, size_t size, size_t alignment) {
    for (const Variable& variable : variables_) {
      if (variable.id == id) return variable.region.begin;
    }
    threadgroup_bytes_ += (size + 15) / 16 * 16;
    if (threadgroup_bytes_ > kMaxThreadgroupBytes) {
      group.fail("more than 32 KB of threadgroup memory");
    }
    // Far from its neighbours, and no better aligned than it was declared.
    const uintptr_t begin = reinterpret_cast<uintptr_t>(arena_) + arena_used_ + alignment;
    arena_used_ += (alignment + size) / kVariableGap * kVariableGap + 2 * kVariableGap;
    variables_.push_back({id, Region(begin, size, false)});
    return begin;
  }

  void check(uintptr_t at, size_t size, bool is_write, Manner manner) {
    if (group.running->fiber.owns(at)) return;
    for (const Buffer& buffer : readable_) {
      if (!buffer.holds(at, size)) continue;
      if (is_write) group.fail("write to an input");
      return;
    }
    for (Variable& variable : variables_) {
      if (variable.region.record(at, size, is_write, manner, kThreadgroup)) return;
    }
    for (Region& output : outputs_) {
      if (output.record(at, size, is_write, manner, kDevice)) return;
    }
    group.fail(is_write ? "out-of-bounds write" : "out-of-bounds read");
  }

  void check_outputs_are_written() const {
    for (size_t i = 0; i < outputs_.size(); i++) {
      const Region& output = outputs_[i];
      for (size_t byte = 0; !output.filled && byte < output.bytes.size(); byte++) {
        if (output.bytes[byte].written()) continue;
        throw Fault{"byte " + std::to_string(byte) + " of output " + std::to_string(i) +
                    " is never written"};
      }
    }
  }

 private:
  static constexpr size_t kMaxThreadgroupBytes = 32 << 10;
  static constexpr size_t kVariableGap = 1 << 10;

  // Writable memory, with a history for each byte.
  struct Region {
    uintptr_t begin;
    std::vector<History> bytes;
    bool filled;

    Region(uintptr_t begin, size_t size, bool filled) : begin(begin), bytes(size), filled(filled) {
      if (!filled) poison();
    }

    void poison() { std::memset(reinterpret_cast<void*>(begin), kPoison, bytes.size()); }

    void forget() {
      poison();
      std::memset(static_cast<void*>(bytes.data()), 0, bytes.size() * sizeof(History));
    }

    // Returns false if the access is not inside the region.
    bool record(uintptr_t at, size_t size, bool is_write, Manner manner, Space space) {
      if (at - begin >= bytes.size() || at - begin + size > bytes.size()) return false;
      const Access access = Access::now(manner == Manner::kAtomic);
      size_t written = 0;
      for (History *byte = &bytes[at - begin], *end = byte + size; byte != end; byte++) {
        if (!byte->record(access, is_write, space)) {
          group.fail(space == kDevice ? "data race on device memory"
                                      : "data race on threadgroup memory");
        }
        written += byte->written();
      }
      if (!filled && written < (manner == Manner::kCopy ? 1 : size)) {
        group.fail("read of uninitialised memory");
      }
      return true;
    }
  };

  struct Variable {
    unsigned id;
    Region region;
  };

  // Inputs have no history, so a view of a huge array costs no more than any other.
  std::vector<Buffer> readable_;
  std::vector<Region> outputs_;
  std::vector<Variable> variables_;
  size_t threadgroup_bytes_ = 0;
  size_t arena_used_ = 0;
  // Room for the most variables that the limit allows, each with its gaps.
  alignas(kVariableGap) char arena_[kMaxThreadgroupBytes / 16 * 3 * kVariableGap];
};

inline Memory memory;
