// The sampler's randomness. Each token gets Gumbel noise from a hash of its row's seed and its own
// index, and the allowed token with the best noisy logit is an exact draw. So a token depends on no
// traversal, and every backend finds the same one.
#pragma once

#include "log2_e.h"

// Whether a row is drawn at all. If not, its token is the best one. A top_p above 1 or a min_p
// below 0 filters nothing.
ARGRED_FN bool argred_is_random(float temperature, float top_p, float min_p) {
  return temperature > 0 && top_p > 0 && min_p <= 1;
}

// A token's score, in base 2, is its drop times `scale`. A drop is a logit less the row's best,
// times `gain`. That is 1 unless the temperature is so extreme that one factor cannot hold its
// inverse. Both are finite and positive, which keeps the best score at 0 and -inf at -inf.
struct ArgredTempering {
  float gain;
  float scale;
};

ARGRED_FN ArgredTempering argred_tempering(float temperature) {
  const float huge = 18446744073709551616.0f;  // 2^64
  const float gain = temperature > huge ? 1 / huge : temperature < 1 / huge ? huge : 1.0f;
  const float rest = temperature * gain;
  return {gain, ARGRED_LOG2_E / (rest < 1e36f ? rest : 1e36f)};
}

// `Numbers` is a Number or a vector of them. A small gain comes first, so that nothing overflows.
template <typename Numbers, typename Number>
ARGRED_FN Numbers argred_drop(Numbers logits, Number best, Number gain) {
  return gain < 1 ? logits * gain - best * gain : (logits - best) * gain;
}

struct ArgredSeed {
  uint32_t low;
  uint32_t high;
};

// SplitMix64, because neighbouring keys and rows differ in a bit or two. `row` tells apart the rows
// that share a key.
ARGRED_FN ArgredSeed argred_seed(uint32_t key_high, uint32_t key_low, uint64_t row) {
  uint64_t mixed = (uint64_t(key_high) << 32 | key_low) + (row + 1) * 0x9e3779b97f4a7c15ul;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ul;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebul;
  mixed ^= mixed >> 31;
  return {uint32_t(mixed), uint32_t(mixed >> 32)};
}

// Small hashes win, where floats are finest. `Words` is a uint32_t or a vector of them, and so
// may the halves of `Seed` be.
template <typename Seed, typename Words>
ARGRED_FN Words argred_hash(Seed seed, Words index) {
  Words mixed = (index + seed.low) * 0xed5ad4bbu;
  mixed = (mixed ^ mixed >> 15) * 0xac4c1b51u + seed.high;
  return (mixed ^ mixed >> 16) * 0x31848babu;
}
