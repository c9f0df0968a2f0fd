// What a kernel and the runtime know of each other. Compiled as C++ and as C++ for OpenCL.

#pragma once

// A thread's built-in arguments, each under the name of its Metal attribute.
struct CheckerIds {
  unsigned thread_position_in_grid[3];
  unsigned thread_position_in_threadgroup[3];
  unsigned threadgroup_position_in_grid[3];
  unsigned threads_per_grid[3];
  unsigned threads_per_threadgroup[3];
  unsigned threadgroups_per_grid[3];
  unsigned thread_index_in_threadgroup;
  unsigned thread_index_in_simdgroup;
  unsigned simdgroup_index_in_threadgroup;
  unsigned simdgroups_per_threadgroup;
  unsigned threads_per_simdgroup;
  unsigned thread_execution_width;
};

enum class CheckerFold { kMax, kMin, kSum, kAnd, kOr };

#pragma GCC visibility push(default)
extern "C" {

// The address of the variable that `id` names, which is the same for all threads.
unsigned long checker_threadgroup_variable(unsigned id, unsigned long size,
                                           unsigned long alignment);

void checker_threadgroup_barrier(unsigned mem_flags);
void checker_simdgroup_barrier(unsigned mem_flags);

unsigned checker_lane();
void checker_simd_shuffle(void* value, unsigned size, unsigned source_lane, unsigned uniform);
long checker_simd_fold_integer(CheckerFold fold, long value, unsigned lanes);
float checker_simd_fold_float(CheckerFold fold, float value, unsigned lanes);

void checker_atomic_load(unsigned long address);
void checker_atomic_store(unsigned long address);
}
#pragma GCC visibility pop
