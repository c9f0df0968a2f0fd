// Everything that a compiled kernel calls: interface.h, and what the instrumentation inserts.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "interface.h"
#include "memory.h"
#include "threadgroup.h"

// Waits for the simdgroup, whose values are then in group.exchanged.
inline void exchange(const void* value, size_t size, unsigned uniform_argument) {
  std::memcpy(group.running->offer.data(), value, size);
  group.wait(Thread::kAtSimdOperation, 0, uniform_argument);
}

template <typename T>
T combine(CheckerFold fold, T a, T b) {
  if (fold == CheckerFold::kMax) return std::max(a, b);
  if (fold == CheckerFold::kMin) return std::min(a, b);
  if constexpr (std::is_integral_v<T>) {
    if (fold == CheckerFold::kAnd) return a & b;
    if (fold == CheckerFold::kOr) return a | b;
  }
  return a + b;
}

template <typename T>
T fold_lanes(CheckerFold fold, T value, unsigned lanes) {
  exchange(&value, sizeof(T), 0);
  T result = 0;
  for (unsigned lane = 0; lane < std::min(lanes, group.lane_count); lane++) {
    std::memcpy(&value, group.exchanged[lane].data(), sizeof(T));
    result = lane ? combine(fold, result, value) : value;
  }
  return result;
}

template <typename T>
T checked_shift_count(T count, T largest) {
  if (count > largest) group.fail("shift by the type's width or more");
  return count;
}

template <typename T>
T checked_remainder(T a, T b) {
  if (a < 0 || b < 0) group.fail("remainder of a negative operand");
  return a % b;
}

#pragma GCC visibility push(default)
extern "C" {

uintptr_t checker_threadgroup_variable(unsigned id, size_t size, size_t alignment) {
  return memory.threadgroup_variable(id, size, alignment);
}

void checker_threadgroup_barrier(unsigned flags) { group.wait(Thread::kAtBarrier, flags); }
void checker_simdgroup_barrier(unsigned flags) { group.wait(Thread::kAtSimdOperation, flags); }

unsigned checker_lane() { return group.running->ids.thread_index_in_simdgroup; }

void checker_simd_shuffle(void* value, unsigned size, unsigned source_lane, unsigned uniform) {
  if (source_lane >= kSimdWidth) group.fail("shuffle from a lane outside the simdgroup");
  exchange(value, size, uniform);
  // A partial simdgroup may read a lane that it lacks, if it does not use the value.
  if (source_lane < group.lane_count) {
    std::memcpy(value, group.exchanged[source_lane].data(), size);
  } else {
    std::memset(value, kPoison, size);
  }
}

long checker_simd_fold_integer(CheckerFold fold, long value, unsigned lanes) {
  return fold_lanes(fold, value, lanes);
}

float checker_simd_fold_float(CheckerFold fold, float value, unsigned lanes) {
  if (fold != CheckerFold::kSum && std::isnan(value)) group.fail("NaN in simd_max or simd_min");
  return fold_lanes(fold, value, lanes);
}

void checker_atomic_load(uintptr_t at) { memory.check(at, 4, false, Manner::kAtomic); }
void checker_atomic_store(uintptr_t at) { memory.check(at, 4, true, Manner::kAtomic); }

// Inserted by instrument.py.
void checker_alignment(uintptr_t at, size_t alignment) {
  if (at & (alignment - 1)) group.fail("misaligned access");
}
uint32_t checker_shift_count_i32(uint32_t n, uint32_t mask) { return checked_shift_count(n, mask); }
uint64_t checker_shift_count_i64(uint64_t n, uint64_t mask) { return checked_shift_count(n, mask); }
int32_t checker_remainder_i32(int32_t a, int32_t b) { return checked_remainder(a, b); }
int64_t checker_remainder_i64(int64_t a, int64_t b) { return checked_remainder(a, b); }

// Inserted by the address sanitizer.
void __asan_loadN_noabort(uintptr_t at, size_t n) { memory.check(at, n, false, Manner::kPlain); }
void __asan_storeN_noabort(uintptr_t at, size_t n) { memory.check(at, n, true, Manner::kPlain); }

#define ACCESS_HOOKS(n)                                                                       \
  void __asan_load##n##_noabort(uintptr_t at) { memory.check(at, n, false, Manner::kPlain); } \
  void __asan_store##n##_noabort(uintptr_t at) { memory.check(at, n, true, Manner::kPlain); }

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void* __asan_memcpy(void* to, const void* from, size_t size) {
  memory.check(reinterpret_cast<uintptr_t>(from), size, false, Manner::kCopy);
  memory.check(reinterpret_cast<uintptr_t>(to), size, true, Manner::kCopy);
  return std::memmove(to, from, size);
}

void* __asan_memset(void* to, int byte, size_t size) {
  memory.check(reinterpret_cast<uintptr_t>(to), size, true, Manner::kCopy);
  return std::memset(to, byte, size);
}

void __asan_handle_no_return() {}

// Inserted by the undefined-behaviour sanitizer.
void __ubsan_handle_type_mismatch_v1() { group.fail("misaligned access"); }
void __ubsan_handle_out_of_bounds() { group.fail("array index out of bounds"); }
void __ubsan_handle_divrem_overflow() { group.fail("integer division by zero, or its overflow"); }
void __ubsan_handle_add_overflow() { group.fail("signed overflow"); }
void __ubsan_handle_sub_overflow() { group.fail("signed overflow"); }
void __ubsan_handle_mul_overflow() { group.fail("signed overflow"); }
void __ubsan_handle_negate_overflow() { group.fail("signed overflow"); }
void __ubsan_handle_float_cast_overflow() { group.fail("float does not fit the integer type"); }

// Rounds a float to bfloat, which libgcc can do only from GCC 13. The result goes in the low half
// of a float register.
float __truncsfbf2(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  bits = std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}
}
#pragma GCC visibility pop
