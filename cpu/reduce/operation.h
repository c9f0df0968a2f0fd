// What the kernels of a reduction without indices are told, and what they offer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../runtime/order.h"
#include "../runtime/panel.h"

namespace argred {

// The ops of REDUCE_OPS in _core/reductions.py. A switch over them has no default, so that the
// compiler finds one that is left out.
enum class ReduceOp { kSum, kProd, kMean, kMax, kMin, kMaxAbs, kAny, kAll, kLogSumExp };

// An op and a dtype.
struct Operation {
  ReduceOp op;
  ArgredKind kind;
  int bits;
  int exponent;
  bool unrounded = false;  // a half type's result is float32

  bool operator==(const Operation&) const = default;
};

// Kernels get lines in runs, each less than twice as long as these. No float then goes through much
// more than 128 roundings in a kernel, which keeps a float32 sum within 1e-5.
constexpr int64_t kRowRunBytes = 32768;
constexpr int64_t kSteppedRunBytes = 4096;
constexpr int64_t kColumnRun = 256;

// A total is what some elements reduce to. Only the kernels know its type. They write whole
// vectors, so an array of totals needs room for kFullVector more.
template <typename Word>
struct ReduceKernels {
  using Kernel = void (*)(const Operation&, const Panel<Word>&, void* totals);

  // One for each Traversal of plan.h. Columns may be empty, and then give the identity.
  Kernel long_rows;
  Kernel short_rows;
  Kernel columns;
  Kernel bundles;

  // Joins each of `others` to its counterpart in `totals`.
  void (*merge)(void* totals, const void* others, int64_t count);
  // Writes the results of totals of `length` elements each.
  void (*finish)(const Operation&, const void* totals, int64_t count, int64_t length,
                 void* results);
  // Writes the result of each element by itself. There are at least kFullVector of them.
  void (*singles)(const Operation&, const Word* elements, int64_t count, std::byte* results,
                  int result_bytes);
  int total_bytes;
};

}  // namespace argred
