// Draws a token from each row of logits, on raw memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "../runtime/engine.h"
#include "../runtime/layout.h"

namespace argred {

// As Sampling in requests.py.
struct Sampling {
  // Temperature, top-k, top-p and min-p. An empty one has an array with a value a row.
  std::array<std::optional<double>, 4> settings;
  int64_t rows_a_key;
  bool filter_first;
  int64_t min_tokens;
};

// A strided array whose layout reduces the axis within a row, if it has one.
struct Operand {
  const void* data;
  Layout layout;
};

// `operands` are the arrays that Sampling of requests.py takes. `logprobs` may be null.
void sample(const Engine& engine, Ordering ordering, const Sampling& sampling,
            const std::vector<Operand>& operands, uint32_t* tokens, float* logprobs);

}  // namespace argred
