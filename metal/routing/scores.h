// From a router's logits to its scores, and from the chosen scores to weights. The float steps are
// those of MLX's own kernels, so that a model's routing rounds as it did.
#pragma once

#include "../common/numbers.h"
#include "settings.h"

// What a softmax must know of its row.
struct ArgredSoftmax {
  float best;
  float inverse_mass;
};

// exp(drop). The fast exponential gives no subnormals, but a square does.
ARGRED_FN float argred_mass_of(float drop) {
  const float exponent = drop * ARGRED_LOG2_E;
  const float power = argred_fast_exp2(exponent < -126 ? exponent / 2 : exponent);
  return exponent < -126 ? power * power : power;
}

ARGRED_FN float argred_score(float logit, ArgredSoftmax softmax, uint32_t kind) {
  if (kind == ARGRED_SCORE_SOFTMAX)
    return argred_mass_of(logit - softmax.best) * softmax.inverse_mass;
  if (kind != ARGRED_SCORE_SIGMOID) return logit;
  const float lower = 1 / (1 + argred_exp(logit < 0 ? -logit : logit));
  return logit < 0 ? lower : 1 - lower;
}

// What the `k` chosen scores are divided by.
ARGRED_FN float argred_denominator(const ARGRED_THREADGROUP uint32_t* scores,
                                   ArgredRouting routing) {
  const uint32_t k = routing->k, run = routing->run;
  const uint32_t format = routing->step_format;
  float total = 0, part = 0;
  for (uint32_t place = 0, left = run; place < k; place++) {
    part = argred_rounded_as_weights(part + argred_float_from_bits(scores[place]), format);
    const bool ends = --left == 0;
    total += ends ? part : 0.0f;
    part = ends ? 0.0f : part;
    left = ends ? run : left;
  }
  const float epsilon = argred_rounded_as_weights(argred_float_from_bits(routing->epsilon), format);
  return argred_rounded_as_weights(argred_rounded_as_weights(total + part, format) + epsilon,
                                   format);
}

ARGRED_FN float argred_weight(float score, float denominator, ArgredRouting routing) {
  const uint32_t format = routing->step_format;
  if (routing->normalize != 0) score = argred_rounded_as_weights(score / denominator, format);
  return score * argred_rounded_as_weights(argred_float_from_bits(routing->scale), format);
}
