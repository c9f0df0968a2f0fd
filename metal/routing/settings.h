// The run-time numbers of route.metal, from the fields of Routing in _core/requests.py. Python
// fills them in by name.
#pragma once

#define ARGRED_SCORE_LOGITS 0
#define ARGRED_SCORE_SOFTMAX 1
#define ARGRED_SCORE_SIGMOID 2
#define ARGRED_SCORE_CHOSEN_SOFTMAX 3

struct ArgredRoutingSettings {
  int64_t k;
  int64_t ties_last;
  int64_t worst_first;
  int64_t score;  // one of the four above
  int64_t has_bias;

  int64_t groups;
  int64_t group_size;
  int64_t group_lanes;    // that look for one group's best: a power of two
  int64_t group_inverse;  // an expert's group is its index times this, over 2^20
  int64_t keep_groups;
  int64_t groups_by_best;
  int64_t group_ties_last;
  int64_t drops_to_zero;

  int64_t normalize;
  int64_t run;      // chosen scores that are added in turn, before their sum joins the total
  int64_t epsilon;  // the bits of a float, as `scale` is
  int64_t scale;

  // Formats of common/halves.h.
  int64_t score_format;
  int64_t choice_format;
  int64_t step_format;
};

typedef const ARGRED_CONSTANT ArgredRoutingSettings* ArgredRouting;
