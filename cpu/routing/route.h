// A mixture-of-experts router, on raw memory.
#pragma once

#include <cstdint>

#include "../runtime/engine.h"
#include "../runtime/layout.h"
#include "router.h"

namespace argred {

// An array whose last axis, that of the experts, is the reduced one of `layout`.
struct FloatRows {
  const void* data;
  Format format;
  Layout layout;
};

// Writes k experts and weights a row. `bias` has one row, or is null.
void route(const Engine& engine, const Routing& routing, const FloatRows& logits,
           const FloatRows* bias, uint32_t* experts, void* weights);

}  // namespace argred
