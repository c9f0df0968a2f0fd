// The tokens that the sampler's second launch chooses among, and how a threadgroup sums over them.

#include "bins.h"
#include "weights.h"

// A token and its score, as integers: the greater `rank` has the better score, then the lower
// index.
struct ArgredPick {
  uint64_t rank;
  uint32_t key;
  uint32_t unread;  // the best score that a token not yet read may have
};

ARGRED_FN uint32_t argred_score_key(float score) { return argred_key_of(score, true); }

// Which tokens the filters other than top_p allow, and what they weigh.
struct ArgredCandidates {
  ArgredSampler sampler;
  uint32_t length;
  float best;               // the row's best logit
  float lowest_exponent;    // that min_p allows
  ArgredEntry top_k_floor;  // the last token within top_k
  bool ties_last;           // in that order
  uint32_t lowest_key;      // rises as top_p rejects tokens
  float unit;               // the best token's mass in fixed point

  ARGRED_FN float exponent(float logit) const ARGRED_THREAD {
    return (logit - best) * sampler.filter_scale;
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
        (logit - best) * sampler.scale + argred_noise(argred_hash(sampler.seed, index));
    const uint64_t rank = argred_join(argred_score_key(score), ~index);
    const bool better = rank > pick.rank && within_top_k(key, index) && within_min_p(logit);
    return {better ? rank : pick.rank, better ? key : pick.key, pick.unread};
  }
};

// The threadgroup's memory, with one 64-bit number a simdgroup besides.
struct ArgredExchange {
  ARGRED_THREADGROUP uint64_t* numbers;
  ArgredGroup group;
};

ARGRED_FN ArgredPick argred_simd_best(ArgredPick mine) {
  const uint64_t rank = argred_simd_max(mine.rank);
  return {rank, argred_simd_max(mine.rank == rank ? mine.key : 0u), argred_simd_max(mine.unread)};
}

// Every thread gets the result of these two. The whole threadgroup must call them together.
ARGRED_FN ArgredPick argred_group_best(ArgredPick mine, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  mine = argred_simd_best(mine);
  argred_barrier();
  if (group.lane == 0) {
    exchange.numbers[group.simdgroup] = mine.rank;
    group.counts[group.simdgroup] = mine.key;
    group.words[group.simdgroup] = mine.unread;
  }
  argred_barrier();
  const uint32_t slot = group.lane % ARGRED_SIMDGROUPS;
  const ArgredPick other = {exchange.numbers[slot], group.counts[slot], group.words[slot]};
  return argred_simd_best(other);
}

ARGRED_FN uint64_t argred_group_sum(uint64_t mine, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  mine = argred_simd_sum(mine);
  argred_barrier();
  if (group.lane == 0) exchange.numbers[group.simdgroup] = mine;
  argred_barrier();
  return argred_simd_sum(group.lane < ARGRED_SIMDGROUPS ? exchange.numbers[group.lane]
                                                        : uint64_t(0));
}
