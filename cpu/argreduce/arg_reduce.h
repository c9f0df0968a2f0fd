// argmax and its relatives on raw memory.
#pragma once

#include <cstdint>

#include "../runtime/engine.h"
#include "../runtime/layout.h"

namespace argred {

// Writes each output's index and, unless `values` is null, the element at that index.
void arg_reduce(const Engine& engine, Ordering ordering, Layout layout, const void* input,
                uint32_t* indices, void* values);

}  // namespace argred
