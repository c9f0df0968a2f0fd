// argmax and its relatives on raw memory.
#pragma once

#include <cstdint>

#include "isa.h"
#include "layout.h"
#include "plan.h"

namespace argred {

// What work runs on.
struct Engine {
  const Isa* isa;
  Budget budget;
};

// A dtype, and which of its elements is best.
struct Ordering {
  ArgredKind kind;
  int width;
  int exponent;
  bool largest;
  bool skip_nan;

  bool operator==(const Ordering&) const = default;
};

// Writes each output's index and, unless `values` is null, the element at that index.
void arg_reduce(const Engine& engine, Ordering ordering, Layout layout, const void* input,
                uint32_t* indices, void* values);

}  // namespace argred
