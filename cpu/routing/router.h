// What the routing kernels read and write. They work on a block of contiguous rows.
#pragma once

#include <cstdint>

namespace argred {

// The float dtypes that a routing reads and writes.
enum class Format { kBfloat16, kFloat16, kFloat32 };

enum class Score { kLogits, kSoftmax, kSigmoid, kChosenSoftmax };

// As Routing in requests.py.
struct Routing {
  int64_t k;
  Score score;
  Format format, score_format, choice_format, step_format;
  int64_t groups, keep_groups;
  bool normalize, ties_last, group_ties_last, worst_first, groups_by_best, drops_to_zero;
  float scale, epsilon;
};

// An array of floats needs room for a vector past its end.
struct RouterKernels {
  void (*widen)(const void* elements, Format, int64_t count, float* numbers);
  // Turns logits into scores, in place.
  void (*score)(const Routing&, int64_t rows, int64_t length, float* scores);
  void (*add_bias)(int64_t rows, int64_t length, const float* scores, const float* bias,
                   float* choices);
  // Rounds the numbers in place. Their keys are above 0, which is left for what may not be chosen.
  void (*make_keys)(Format, int64_t count, float* numbers, uint32_t* keys);
  // `chosen` has k scores a row, and is overwritten.
  void (*weigh)(const Routing&, int64_t rows, float* chosen, void* weights);
};

}  // namespace argred
