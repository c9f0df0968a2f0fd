// How the threadgroup that draws a row's token sums, and chooses, over its threads.
#pragma once

#include "../sort/histogram.h"
#include "filters.h"

// The threadgroup's memory, with one 64-bit number a simdgroup besides.
struct ArgredExchange {
  ARGRED_THREADGROUP uint64_t* numbers;
  ArgredGroup group;
};

ARGRED_FN ArgredPick argred_simd_best_pick(ArgredPick mine) {
  const uint64_t rank = argred_simd_max(mine.rank);
  return {rank, argred_simd_max(mine.rank == rank ? mine.key : 0u), argred_simd_max(mine.unread)};
}

// Every thread gets the result of these two. The whole threadgroup must call them together.
ARGRED_FN ArgredPick argred_group_best(ArgredPick mine, ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  mine = argred_simd_best_pick(mine);
  argred_barrier();
  if (group.lane == 0) {
    exchange.numbers[group.simdgroup] = mine.rank;
    group.counts[group.simdgroup] = mine.key;
    group.words[group.simdgroup] = mine.unread;
  }
  argred_barrier();
  const uint32_t slot = group.lane % ARGRED_SIMDGROUPS;
  const ArgredPick other = {exchange.numbers[slot], group.counts[slot], group.words[slot]};
  return argred_simd_best_pick(other);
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
