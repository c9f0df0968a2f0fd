// Teams: the neighbouring threads that share one row, how they read it, and how they join what they
// found. An `Op` is any operator with the members of ArgredOp.
#pragma once

#include "../platform/simdgroup.h"

#define ARGRED_SIMD_SIZE 32u

// Has `reader` load and add positions first, first + step, ... below count. LOADS of them go out
// before the first is used, since one at a time leaves the memory idle.
template <int LOADS, typename Reader>
ARGRED_FN Reader argred_visit(Reader reader, uint32_t first, uint32_t count, uint32_t step) {
  typename Reader::Item items[LOADS] = {};
  ARGRED_NO_UNROLL
  for (; first < count; first += LOADS * step) {
    ARGRED_UNROLL
    for (uint32_t i = 0; i < LOADS; i++) {
      if (first + i * step < count) items[i] = reader.load(first + i * step);
    }
    ARGRED_UNROLL
    for (uint32_t i = 0; i < LOADS; i++) {
      if (first + i * step < count) reader.add(items[i], first + i * step);
    }
  }
  return reader;
}

// A threadgroup's number. They run along x, and wrap onto z when there are too many.
template <typename Count>
ARGRED_FN Count argred_group_number(uint3 group, uint32_t groups_along_x) {
  return Count(group.z) * groups_along_x + group.x;
}

// A thread's place in a threadgroup that gives each of its rows `lanes` neighbouring threads.
struct ArgredTeam {
  uint32_t lanes;  // a power of two
  uint32_t lane;
  uint32_t row;
};

ARGRED_FN ArgredTeam argred_team(uint32_t lanes, uint32_t me) {
  return {lanes, me & (lanes - 1), me >> argred_trailing_zeros(lanes)};
}

ARGRED_FN bool argred_simd_any(bool mine) { return argred_simd_max(mine ? 1u : 0u) != 0; }

// In these two, a team is at most a simdgroup and every lane gets the result. The whole simdgroup
// must call them together.
template <typename Word>
ARGRED_FN Word argred_team_max(Word mine, ArgredTeam team) {
  ARGRED_NO_UNROLL
  for (uint32_t mask = 1; mask < team.lanes; mask *= 2)
    mine = max(mine, argred_shuffle_xor(mine, mask));
  return mine;
}

template <typename Word>
ARGRED_FN Word argred_team_sum(Word mine, ArgredTeam team) {
  ARGRED_NO_UNROLL
  for (uint32_t mask = 1; mask < team.lanes; mask *= 2) mine += argred_shuffle_xor(mine, mask);
  return mine;
}

// Lane 0 of each team gets the merge of its team. The whole threadgroup must call this together,
// and `scratch` holds one state a simdgroup.
template <typename Op>
ARGRED_FN typename Op::State argred_merge_team(typename Op::State mine, ArgredTeam team,
                                               ARGRED_THREADGROUP typename Op::State* scratch) {
  if (team.lanes < ARGRED_SIMD_SIZE) {
    ARGRED_NO_UNROLL
    for (uint32_t mask = 1; mask < team.lanes; mask *= 2) {
      mine = Op::merge(mine, Op::shuffle_xor(mine, mask));
    }
    return mine;
  }
  mine = Op::simd_merge(mine);
  if (team.lanes == ARGRED_SIMD_SIZE) return mine;

  const uint32_t simdgroups = team.lanes / ARGRED_SIMD_SIZE;
  const uint32_t slots = team.row * simdgroups;
  if (team.lane % ARGRED_SIMD_SIZE == 0) scratch[slots + team.lane / ARGRED_SIMD_SIZE] = mine;
  argred_barrier();
  mine = Op::identity();
  if (team.lane < simdgroups) mine = scratch[slots + team.lane];
  return Op::simd_merge(mine);
}
