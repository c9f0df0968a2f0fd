// The reductions without indices, on raw memory.
#pragma once

#include <cstdint>

#include "../runtime/engine.h"
#include "../runtime/layout.h"
#include "operation.h"

namespace argred {

// Room for `count` results of `bytes` each, in the dtype that the request names.
struct ReduceResults {
  void* data;
  int64_t count;
  int bytes;
};

// The same engine and layout give the same bits, however the threads are scheduled.
void reduce(const Engine& engine, Operation operation, const Layout& layout, const void* input,
            ReduceResults results);

// Reduces each of `results.count` neighbouring elements, at least kFullVector, by itself.
void reduce_singles(const Engine& engine, Operation operation, const void* input,
                    ReduceResults results);

// Fills `results` with the op's result over no elements.
void reduce_nothing(const Engine& engine, Operation operation, ReduceResults results);

}  // namespace argred
