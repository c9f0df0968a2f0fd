// A simdgroup for each row. Each lane keeps one result of 32, so that they write them together.
#include "results.h"
#include "tournament.h"

#include "team_row.inc"

#include "row.inc"

if (!exists) return;
const auto packed = argred_packed_row(start, layout.reduced, length);
ArgredBestPair best = argred_lane_best(packed, top.ties_last, team.lane);
uint32_t have_won = 0;  // a bit for each lane
ARGRED_NO_UNROLL
for (uint32_t first = 0; first < k; first += ARGRED_SIMD_SIZE) {
  uint32_t mine = 0;
  ARGRED_NO_UNROLL
  for (uint32_t place = first; place < min(first + ARGRED_SIMD_SIZE, top.k); place++) {
    const ArgredEntry winner = argred_team_best(best.first, ARGRED_SIMD_SIZE);
    const uint32_t index = argred_mirror(argred_short_tie(winner), length, top.ties_last);
    if (place == first + team.lane) mine = index;
    if (place + 1 == top.k) break;
    const uint32_t owner = (packed.lead + index) / ARGRED_PACK_LENGTH % ARGRED_SIMD_SIZE;
    ArgredEntry next = best.second;
    if ((have_won >> owner & 1) != 0)
      next = argred_successor(packed, top.ties_last, winner, owner, team.lane);
    if (team.lane == owner) best.first = next;
    have_won |= 1u << owner;
  }
  if (first + team.lane < k) results.store(first + team.lane, mine, ARGRED_OUTPUTS);
}
