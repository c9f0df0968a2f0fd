// The sampler's filters: which tokens a draw may choose.
#pragma once

#include "sampler.h"

// A token and its score, as integers: the greater `rank` has the better score, then the lower
// index.
struct ArgredPick {
  uint64_t rank;
  uint32_t key;
  uint32_t unread;  // the best score that a token not yet read may have
};

ARGRED_FN uint32_t argred_score_key(float score) { return argred_key_of(score, true); }

// Which tokens the filters other than top_p allow, and what they weigh.
struct ArgredFilters {
  ArgredSampler sampler;
  uint32_t length;
  float best;               // the row's best logit
  float lowest_exponent;    // that min_p allows
  ArgredEntry top_k_floor;  // the last token within top_k
  bool ties_last;           // in that order
  uint32_t lowest_key;      // rises as top_p rejects tokens
  float unit;               // the best token's mass in fixed point

  ARGRED_FN float drop(float logit) const ARGRED_THREAD {
    return argred_drop(logit, best, sampler.gain);
  }
  ARGRED_FN float exponent(float logit) const ARGRED_THREAD {
    return drop(logit) * sampler.filter_scale;
  }
  ARGRED_FN uint64_t fixed(float mass) const ARGRED_THREAD { return uint64_t(mass * unit); }

  ARGRED_FN bool within_top_k(uint32_t key, uint32_t index) const ARGRED_THREAD {
    const ArgredEntry entry = {argred_mirror(index, length, ties_last), key};
    return key >= lowest_key && !argred_better(top_k_floor, entry);
  }
  ARGRED_FN bool within_min_p(float logit) const ARGRED_THREAD {
    return exponent(logit) >= lowest_exponent;
  }
  // Whether a tile with this best element can hold an allowed token.
  ARGRED_FN bool may_hold(ArgredElements::Bits bits) const ARGRED_THREAD {
    return ArgredElements::key(bits) >= max(lowest_key, top_k_floor.key) &&
           within_min_p(argred_number(bits));
  }

  ARGRED_FN ArgredPick better_pick(ArgredPick pick, ArgredElements::Bits bits,
                                   uint32_t index) const ARGRED_THREAD {
    const uint32_t key = ArgredElements::key(bits);
    const float logit = argred_number(bits);
    const float score =
        drop(logit) * sampler.scale + argred_noise(argred_hash(sampler.seed, index));
    const uint64_t rank = argred_join(argred_score_key(score), ~index);
    const bool better = rank > pick.rank && within_top_k(key, index) && within_min_p(logit);
    return {better ? rank : pick.rank, better ? key : pick.key, pick.unread};
  }
};

// All that min_p allows, once `best` is filled in.
ARGRED_FN ArgredFilters argred_filters(ArgredSampler sampler, uint32_t length) {
  const float unit = float(uint64_t(1) << (62 - argred_bit_length(length)));
  return {sampler, length, 0, argred_log2(sampler.min_p), {0, 0}, false, 0, unit};
}

// Whether a pick needs no test of top_p, which always allows the best logit.
ARGRED_FN bool argred_is_sure(ArgredPick pick, ArgredFilters filters) {
  return filters.sampler.top_p >= 1 ||
         argred_key_of(argred_logit(pick.key), true) == argred_key_of(filters.best, true);
}

// Whether top_p adds up the mass above a pick token by token, and not pack by pack. The two round
// differently, so only the settings may decide. `k` is top_k, or min_tokens where ties go last.
ARGRED_FN bool argred_adds_by_token(ArgredFilters filters, uint32_t k) {
  return filters.ties_last ? k <= ARGRED_LISTED_K : argred_lists_tokens(filters.sampler);
}

struct ArgredToken {
  uint32_t index;
  float logprob;
};

ARGRED_FN void argred_store_token(ArgredToken token, uint64_t row, ARGRED_DEVICE uint32_t* tokens) {
  tokens[row] = token.index;
}

ARGRED_FN void argred_store_token(ArgredToken token, uint64_t row, ARGRED_DEVICE uint32_t* tokens,
                                  ARGRED_DEVICE float* logprobs) {
  tokens[row] = token.index;
  logprobs[row] = token.logprob;
}
