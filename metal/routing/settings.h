// The run-time numbers of route.metal, from the fields of Routing in _core/requests.py. Python
// fills them in by name.
#pragma once

#include "../common/halves.h"

#define ARGRED_SCORE_LOGITS 0
#define ARGRED_SCORE_SOFTMAX 1
#define ARGRED_SCORE_SIGMOID 2
#define ARGRED_SCORE_CHOSEN_SOFTMAX 3

struct ArgredRoutingSettings {
  uint32_t k;
  uint32_t ties_last;
  uint32_t worst_first;
  uint32_t score;  // one of the four above

  uint32_t groups;
  uint32_t group_size;
  uint32_t group_lanes;    // that look for one group's best: a power of two
  uint32_t group_inverse;  // an expert's group is its index times this, over 2^20
  uint32_t keep_groups;
  uint32_t groups_by_best;
  uint32_t group_ties_last;
  uint32_t drops_to_zero;

  uint32_t normalize;
  uint32_t run;      // chosen scores that are added in turn, before their sum joins the total
  uint32_t epsilon;  // the bits of a float, as `scale` is
  uint32_t scale;

  // Formats of common/halves.h: each is float32, or that of the weights.
  uint32_t score_format;
  uint32_t choice_format;
  uint32_t step_format;
};

typedef const ARGRED_CONSTANT ArgredRoutingSettings* ArgredRouting;

ARGRED_FN float argred_rounded_as_weights(float number, uint32_t format) {
  return format == ARGRED_FLOAT32 ? number : argred_rounded(number, ARGRED_WEIGHTS);
}
