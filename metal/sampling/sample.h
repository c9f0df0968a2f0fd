// The sampler's second launch. It draws the allowed token with the best score, and checks it
// against top_p and a large top_k. If that fails, so does every worse token, and the draw is
// repeated among the rest. Each round halves the mass on average, and the result is the best
// allowed score.
#pragma once

#include "rank_test.h"
#include "top_k.h"
#include "top_p.h"

// The listed token with the best score, or if `by_logit` with the best logit.
struct ArgredListedPick {
  ArgredFilters filters;
  bool by_logit;
  ArgredPick pick;

  ARGRED_FN void take(ArgredEntry entry, uint32_t index) ARGRED_THREAD {
    const uint64_t rank = argred_join(entry.key, ~index);
    if (!by_logit) {
      pick = filters.better_pick(pick, ArgredElements::with_key(entry.key), index);
    } else if (rank > pick.rank) {
      pick = ArgredPick{rank, entry.key, 0};
    }
  }
};

template <typename Pointer>
ARGRED_FN ArgredToken argred_sample(ArgredTiledRow<Pointer> tiled, ArgredSampler sampler,
                                    ArgredSharedBuffers buffers, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  const uint32_t length = tiled.row.length;
  ArgredFilters filters = argred_filters(sampler, length);

  bool tests_rank = false;
  ArgredWord best_key = 0;  // a k over ARGRED_LISTED_K needs it, and never lists tokens
  if (!argred_lists_tokens(sampler)) {
    const ArgredKeyRange range = argred_range_of_tiles(tiled, group);
    best_key = range.high;
    filters.best = argred_logit(best_key);
    sampler.greedy = !argred_is_finite(filters.best);
    // Where no tile lies far below the best, most draws would fail the test, and a list is faster.
    const bool is_flat = filters.drop(argred_logit(range.low)) * sampler.scale > -10;
    tests_rank = argred_tests_rank(sampler) && (sampler.top_k > ARGRED_LISTED_K || !is_flat);
    argred_barrier();
  }

  // If min_p would leave fewer than min_tokens, those take the place of both it and top_k. mlx-lm
  // picks them with later ties first. One loop serves both, so that the selection is compiled once.
  uint32_t k = sampler.greedy ? 1u : tests_rank ? 0u : sampler.top_k;
  ArgredList list = {buffers.entries, 0, length, false};
  filters.ties_last = sampler.min_tokens > 1 && !sampler.greedy;
  ARGRED_NO_UNROLL
  while (filters.ties_last || k > 0) {
    const uint32_t wanted = filters.ties_last ? sampler.min_tokens : k;
    const ArgredKth kth = argred_kth(tiled, wanted, filters.ties_last, best_key, buffers, group);
    filters.best = argred_logit(kth.best);
    list = kth.list;
    if (filters.ties_last) {
      filters.ties_last =
          argred_is_finite(filters.best) && !filters.within_min_p(argred_logit(kth.floor.key));
      if (!filters.ties_last) continue;
      filters.lowest_exponent = ARGRED_MINUS_INFINITY;
    }
    filters.top_k_floor = kth.floor;
    k = wanted;
    break;
  }

  const bool listed = k > 0 && list.count > 0;
  sampler.greedy = sampler.greedy || !argred_is_finite(filters.best);

  ArgredNucleus nucleus = {0, 0};
  if (sampler.top_p < 1 && !sampler.greedy) {
    const bool whole_row = k == 0 || sampler.filter_first;
    ArgredTopKMass own = {filters, 0};
    if (!whole_row) {
      own = listed ? argred_scan(list, 0, own, group.me)
                   : argred_scan(argred_whole_row(tiled.row, false), filters.top_k_floor.key, own,
                                 group.me);
    }
    const float mass = float(whole_row ? argred_row_mass(tiled, ARGRED_FILTER_MASS,
                                                         sampler.filter_scale, filters, exchange)
                                       : argred_group_sum(own.mass, exchange));
    // The margin is far above the rounding by which two sums of the same tokens can differ.
    nucleus = ArgredNucleus{mass * sampler.top_p,
                            whole_row ? mass * (1.001f - sampler.top_p) : -ARGRED_MINUS_INFINITY};
  }

  ArgredPick pick = {0, 0, 0};
  ARGRED_NO_UNROLL
  for (bool accepted = false; !accepted;) {
    const ArgredListedPick none = {filters, sampler.greedy, {0, 0, 0}};
    pick = listed ? argred_group_best(argred_scan(list, 0, none, group.me).pick, exchange)
                  : argred_draw_from_tiles(tiled, filters, exchange);
    if (k == 0 && tests_rank &&
        !argred_is_in_top_k(tiled, pick, sampler.top_k, buffers.tiles, exchange)) {
      filters.top_k_floor =
          ArgredEntry{argred_mirror(~uint32_t(pick.rank), length, false) + 1, pick.key};
      continue;
    }
    if (sampler.greedy || argred_is_sure(pick, filters)) break;
    filters.lowest_key = pick.key + 1;
    const ArgredTopKMass above = {filters, 0};
    accepted = argred_adds_by_token(filters, k)
                   ? float(argred_group_sum(argred_scan(list, 0, above, group.me).mass, exchange)) <
                         nucleus.inside
                   : argred_is_in_nucleus(tiled, filters, nucleus, buffers.tiles, exchange);
  }
  if (!argred_is_finite(filters.best)) return {~uint32_t(pick.rank), ARGRED_NAN};

  ArgredToken token = {~uint32_t(pick.rank), 0};
  if (ARGRED_LOGPROBS) {
    const uint64_t mass =
        argred_row_mass(tiled, ARGRED_PLAIN_MASS, sampler.plain_scale, filters, exchange);
    token.logprob = argred_logprob(pick, filters, mass);
  }
  return token;
}
