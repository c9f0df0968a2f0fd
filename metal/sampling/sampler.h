// The sampler's arithmetic on one row. Scores and exponents are in base 2.
#pragma once

#include "../common/gumbel.h"
#include "../common/numbers.h"
#include "../common/packed_row.h"
#include "../common/row_setting.h"
#include "../sort/entries.h"
#include "settings.h"

// Tiles are fixed and begin at index 0, so that a row's sums depend on its length alone.
#define ARGRED_TILE_LENGTH 128
#define ARGRED_TILE_PACKS uint32_t(ARGRED_TILE_LENGTH / ARGRED_PACK_LENGTH)

// The first launch leaves these for each tile, relative to its best logit.
#define ARGRED_SCORE_BOUND 0  // at least the score of any of its tokens
#define ARGRED_FILTER_MASS 1
#define ARGRED_PLAIN_MASS 2  // at temperature 1, with ARGRED_LOGPROBS only
#define ARGRED_STATS (2 + ARGRED_LOGPROBS)

// Up to the first top_k, selecting costs less than testing each drawn token's rank. Up to the
// second, a selection always leaves its tokens in threadgroup memory, so their draw needs no
// score bounds.
#define ARGRED_SELECTED_K 256u
#define ARGRED_LISTED_K 1024u

struct ArgredSampler {
  ArgredSeed seed;
  float gain;          // of argred_drop
  float scale;         // from a drop to a score
  float plain_scale;   // from a drop to its exponent at temperature 1
  float filter_scale;  // from a drop to the exponent of the mass that top_p and min_p weigh
  uint32_t top_k;      // or 0
  float top_p;
  float min_p;
  uint32_t min_tokens;  // that min_p must leave: at most top_k, and above 1 only with filter_first
  bool filter_first;    // top_p weighs the whole row, whatever top_k leaves
  bool greedy;
};

template <typename Key, typename Count>
ARGRED_FN ArgredSampler argred_sampler(const ARGRED_CONSTANT ArgredSamplingSettings* settings,
                                       Key key, uint32_t temperature_bits, uint32_t top_k,
                                       uint32_t top_p_bits, uint32_t min_p_bits, Count row,
                                       uint32_t length) {
  const float temperature = argred_float_from_bits(temperature_bits);
  const float top_p = argred_float_from_bits(top_p_bits),
              min_p = argred_float_from_bits(min_p_bits);
  if (settings->shared_key == 0) key += 2 * uint64_t(row);
  const bool valid = argred_is_random(temperature, top_p, min_p);
  const bool filter_first = settings->filter_first != 0;
  const ArgredTempering tempering = argred_tempering(valid ? temperature : 1.0f);
  const float plain_scale = tempering.gain == 1 ? ARGRED_LOG2_E : ARGRED_LOG2_E / tempering.gain;
  return {argred_seed(key[0], key[1], row % uint32_t(settings->rows_a_key)),
          tempering.gain,
          tempering.scale,
          plain_scale,
          filter_first ? plain_scale : tempering.scale,
          top_k < length ? top_k : 0u,  // which turns a negative one off too
          top_p,
          min_p > 0 ? min_p : 0.0f,
          min(uint32_t(settings->min_tokens), length),
          filter_first,
          !valid};
}

// Whether top_k may be met by testing drawn tokens. It cannot be if top_p needs the mass of the
// best k.
ARGRED_FN bool argred_tests_rank(ArgredSampler sampler) {
  return !sampler.greedy && sampler.top_k > ARGRED_SELECTED_K &&
         (sampler.filter_first || sampler.top_p >= 1);
}

ARGRED_FN bool argred_lists_tokens(ArgredSampler sampler) {
  return sampler.greedy ||
         (sampler.top_k > 0 && sampler.top_k <= ARGRED_LISTED_K && !argred_tests_rank(sampler));
}

ARGRED_FN float argred_logit(ArgredWord key) {
  return argred_number(ArgredElements::with_key(key));
}

// Minus the logarithm of an exponential variate. The uniform behind it stays strictly inside (0,
// 1).
ARGRED_FN float argred_noise(uint32_t hash) {
  const float u = argred_lesser((float(hash) + 0.5f) * (1 / 4294967296.0f), 1 - 1 / 16777216.0f);
  // 1 - u would round away the small uniforms that decide most draws.
  const float series = u * (1 + u * (1 / 2.0f + u * (1 / 3.0f + u * (1 / 4.0f + u * (1 / 5.0f)))));
  return -argred_fast_log2(u < 1 / 16.0f ? series : argred_fast_log2(1 - u) * -(1 / ARGRED_LOG2_E));
}

// At least argred_noise, at a fraction of its cost, with a margin for the rounding of both.
ARGRED_FN float argred_noise_bound(uint32_t hash) {
  return 32.001f - argred_fast_log2(float(hash));
}

// A row whose packs begin at index 0. Wide loads need it aligned.
template <typename Pointer>
ARGRED_FN ArgredPackedRow<Pointer> argred_row_from_zero(Pointer start, ArgredReduced axes) {
  const ArgredPackedRow<Pointer> row = argred_packed_row(start, axes, argred_count<uint32_t>(axes));
  return {start, axes, 0, row.length, row.lead == 0 ? row.wide_end : 0u};
}

// The drops of a pack's logits below `reference`, with -inf for the places past the row's end.
struct ArgredDrops {
  float at[ARGRED_PACK_LENGTH];
};

ARGRED_FN ArgredDrops argred_drops(ArgredRowPack item, uint32_t length, float reference,
                                   float gain) {
  ArgredDrops drops;
  ARGRED_UNROLL
  for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
    drops.at[place] = argred_number(argred_element(item.pack, place)) - reference;
  }
  if (item.first + ARGRED_PACK_LENGTH > length || gain != 1) {  // both are rare
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const float logit = argred_number(argred_element(item.pack, place));
      drops.at[place] =
          item.first + place < length ? argred_drop(logit, reference, gain) : ARGRED_MINUS_INFINITY;
    }
  }
  return drops;
}
