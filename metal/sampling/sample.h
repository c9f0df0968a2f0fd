// The sampler's second launch. It draws the allowed token with the best score, and checks it
// against top_p. If that fails, so does every token up to its key, and the draw is repeated among
// the rest. Each round halves the mass on average, and the result is the best score within the
// nucleus.
#pragma once

#include "../sort/bin_sort.h"
#include "../topk/select.h"
#include "top_p.h"

template <typename Pointer>
ARGRED_FN ArgredCandidates<Pointer, ARGRED_THREADGROUP uint32_t*> argred_whole_row(
    ArgredPackedRow<Pointer> row, bool ties_last, ArgredSharedBuffers buffers) {
  return {row, ties_last, argred_pack_count(row), false, buffers.tiles, 0, false};
}

// The k-th best entry. Up to ARGRED_LISTED_K, the buffers are left with the best k in order.
template <typename Pointer>
ARGRED_FN ArgredEntry argred_kth(ArgredTiledRow<Pointer> tiled, uint32_t k, bool ties_last,
                                 ArgredSharedBuffers buffers, ArgredGroup group) {
  if (k > ARGRED_LISTED_K) {
    const auto candidates = argred_whole_row(tiled.row, ties_last, buffers);
    argred_barrier();
    argred_clear_bins(group);
    return argred_threshold(candidates, argred_estimate(candidates, k, k, group).range, k, k,
                            group);
  }
  const ArgredTopK top = {k, tiled.row.length, ties_last, true,
                          argred_trailing_zeros(ARGRED_TILE_PACKS)};
  const uint32_t count = argred_select(
      tiled.row, tiled.best, top, argred_shared_buffers(buffers.entries, buffers.tiles, k), group);
  argred_sort(buffers.entries, count, top.length, group);
  return buffers.entries[k - 1];
}

template <typename Pointer>
ARGRED_FN ArgredToken argred_sample(ArgredTiledRow<Pointer> tiled, ArgredSampler sampler,
                                    ArgredSharedBuffers buffers, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  const uint32_t length = tiled.row.length;
  ArgredFilters filters = argred_filters(sampler, length);

  if (!argred_lists_tokens(sampler)) {
    filters.best = argred_best_logit(tiled, group);
    sampler.greedy = !argred_is_finite(filters.best);
    argred_barrier();
  }

  // If min_p would leave fewer than min_tokens, those take the place of both it and top_k. mlx-lm
  // picks them with later ties first. One loop serves both, so that the selection is compiled once.
  uint32_t k = sampler.greedy ? 1u : sampler.top_k;
  filters.ties_last = sampler.min_tokens > 1 && !sampler.greedy;
  ARGRED_NO_UNROLL
  while (filters.ties_last || k > 0) {
    const uint32_t wanted = filters.ties_last ? sampler.min_tokens : k;
    const ArgredEntry floor = argred_kth(tiled, wanted, filters.ties_last, buffers, group);
    if (wanted <= ARGRED_LISTED_K) filters.best = argred_logit(buffers.entries[0].key);
    if (filters.ties_last) {
      filters.ties_last =
          argred_is_finite(filters.best) && !filters.within_min_p(argred_logit(floor.key));
      if (!filters.ties_last) continue;
      filters.lowest_exponent = ARGRED_MINUS_INFINITY;
    }
    filters.top_k_floor = floor;
    k = wanted;
    break;
  }

  // With a small top_k the kept tokens are listed, one in each thread. Threads past the k-th hold
  // the last token again, and add nothing to the mass.
  const bool listed = k > 0 && k <= ARGRED_LISTED_K;
  ArgredEntry mine = {0, 0};
  ArgredPick pick = {0, 0, 0};
  if (listed) {
    mine = buffers.entries[min(group.me, k - 1)];
    const ArgredEntry first = buffers.entries[0];
    pick = ArgredPick{~argred_mirror(first.tie, length, false), first.key, 0};
  }
  if (!argred_is_finite(filters.best)) return {~uint32_t(pick.rank), ARGRED_NAN};
  const uint32_t index = argred_mirror(mine.tie, length, filters.ties_last);
  const ArgredTopKMass nothing = {filters, 0};
  ArgredTopKMass own = nothing;
  if (listed && group.me < k) own.take(mine, index);

  ArgredNucleus nucleus = {0, 0};
  if (sampler.top_p < 1 && !sampler.greedy) {
    const bool whole_row = k == 0 || sampler.filter_first;
    if (!whole_row && !listed) {
      own = argred_scan(argred_whole_row(tiled.row, false, buffers), filters.top_k_floor.key,
                        nothing, group.me);
    }
    const float mass = float(whole_row ? argred_row_mass(tiled, ARGRED_FILTER_MASS,
                                                         sampler.filter_scale, filters, exchange)
                                       : argred_group_sum(own.mass, exchange));
    // The margin is far above the rounding by which two sums of the same tokens can differ.
    nucleus = ArgredNucleus{mass * sampler.top_p,
                            whole_row ? mass * (1.001f - sampler.top_p) : -ARGRED_MINUS_INFINITY};
  }

  ARGRED_NO_UNROLL
  for (bool accepted = sampler.greedy; !accepted;) {
    const ArgredPick none = {0, 0, 0};
    pick = listed
               ? argred_group_best(
                     filters.better_pick(none, ArgredElements::with_key(mine.key), index), exchange)
               : argred_draw_from_tiles(tiled, filters, exchange);
    if (argred_is_sure(pick, filters)) break;
    filters.lowest_key = pick.key + 1;
    accepted = listed ? float(argred_group_sum(mine.key > pick.key ? own.mass : uint64_t(0),
                                               exchange)) < nucleus.inside
                      : argred_is_in_nucleus(tiled, filters, nucleus, buffers.tiles, exchange);
  }

  ArgredToken token = {~uint32_t(pick.rank), 0};
  if (ARGRED_LOGPROBS) {
    const uint64_t mass =
        argred_row_mass(tiled, ARGRED_PLAIN_MASS, sampler.plain_scale, filters, exchange);
    token.logprob = argred_logprob(pick, filters, mass);
  }
  return token;
}
