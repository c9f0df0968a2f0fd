// Which groups of experts may compete. A simdgroup works on one row, and the whole threadgroup must
// call argred_keep_groups together.
#pragma once

#include "../common/best_two.h"
#include "../common/teams.h"
#include "../sort/entries.h"
#include "settings.h"

// A row's threadgroup memory: a word for each expert, and then one for each group. A gap after each
// 32 experts puts the lanes' stretches in different banks.
#define ARGRED_EXPERT_WORDS (33 * ARGRED_ITEMS)
#define ARGRED_ROW_WORDS (ARGRED_EXPERT_WORDS + 16 * ARGRED_ITEMS)

ARGRED_FN uint32_t argred_expert_word(uint32_t expert) { return expert + expert / 32; }

// The key of the merit of `group`, in each lane of its team.
ARGRED_FN uint32_t argred_merit(const ARGRED_THREADGROUP uint32_t* keys, uint32_t group,
                                ArgredTeam team, ArgredRouting routing) {
  const uint32_t size = routing->group_size;
  const uint32_t stretch = (size + team.lanes - 1) >> argred_trailing_zeros(team.lanes);
  ArgredBestTwo<uint32_t> best = {0, 0};
  for (uint32_t i = team.lane * stretch; i < min((team.lane + 1) * stretch, size); i++) {
    best.take(keys[argred_expert_word(group * size + i)]);
  }
  ARGRED_NO_UNROLL
  for (uint32_t mask = 1; mask < team.lanes; mask *= 2) {
    const uint32_t first = argred_shuffle_xor(best.first, mask);
    best.second = max(best.second, argred_shuffle_xor(best.second, mask));
    best.take(first);
  }
  if (routing->groups_by_best != 0) return best.first;
  const float sum = argred_float_from_bits(ArgredElements::with_key(best.first)) +
                    argred_float_from_bits(ArgredElements::with_key(best.second));
  return argred_key_of(argred_rounded_as_weights(sum, routing->choice_format), true);
}

// `words` has each expert's key. Afterwards word g says whether group g is kept.
ARGRED_FN void argred_keep_groups(ARGRED_THREADGROUP uint32_t* words, uint32_t lane,
                                  ArgredRouting routing) {
  ARGRED_THREADGROUP uint32_t* merits = words + ARGRED_EXPERT_WORDS;
  const uint32_t groups = routing->groups;
  const ArgredTeam team = argred_team(routing->group_lanes, lane);
  argred_barrier();
  ARGRED_NO_UNROLL
  for (uint32_t first = 0; first < groups; first += ARGRED_SIMD_SIZE) {
    const uint32_t group = first + team.row;
    const uint32_t merit = argred_merit(words, min(group, groups - 1), team, routing);
    if (group < groups && team.lane == 0) merits[group] = merit;
  }
  argred_barrier();
  const uint32_t flip = routing->group_ties_last != 0 ? 0u : ~0u;
  ARGRED_NO_UNROLL
  for (uint32_t group = lane; group < groups; group += ARGRED_SIMD_SIZE) {
    const ArgredEntry mine = {group ^ flip, merits[group]};
    uint32_t better = 0;
    for (uint32_t other = 0; other < groups; other++) {
      better += argred_better({other ^ flip, merits[other]}, mine) ? 1u : 0u;
    }
    words[group] = better < routing->keep_groups ? 1u : 0u;
  }
  argred_barrier();
}
