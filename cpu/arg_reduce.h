// argmax and its relatives on raw memory.
#pragma once

#include <cstdint>

#include "engine.h"
#include "layout.h"

namespace argred {

// Writes each output's index and, unless `values` is null, the element at that index.
void arg_reduce(const Engine& engine, Ordering ordering, Layout layout, const void* input,
                uint32_t* indices, void* values);

}  // namespace argred
