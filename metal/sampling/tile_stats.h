// What the sampler finds in one tile of a row.
#pragma once

#include "../topk/tile_best.h"
#include "sampler.h"

// Masses add up in fixed point, whose order does not matter. This is the mass of the tile's best.
#define ARGRED_TILE_UNIT float(1 << 24)

struct ArgredTileStats {
  ArgredElements::Bits best;
  float score_bound;
  uint32_t filter_mass;
  uint32_t plain_mass;
};

ARGRED_FN float argred_mass_stat(uint32_t mass) { return float(mass) * (1 / ARGRED_TILE_UNIT); }

ARGRED_FN uint32_t argred_pack_mass(ArgredDrops drops, float scale) {
  float mass = 0;
  ARGRED_UNROLL
  for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
    mass += argred_fast_exp2(drops.at[place] * scale);
  }
  return uint32_t(mass * ARGRED_TILE_UNIT + 0.5f);
}

// Which weights to find beyond the best element and, with ARGRED_LOGPROBS, the plain mass.
struct ArgredWanted {
  bool score_bound;
  bool filter_mass;
};

// Every lane gets the weights of its team's tile. A simdgroup's teams must all want the same.
template <typename Pointer>
ARGRED_FN ArgredTileStats argred_tile_stats(ArgredPackedRow<Pointer> row, uint32_t tile,
                                            ArgredSampler sampler, ArgredWanted wanted,
                                            ArgredTeam team) {
  const ArgredWord key = argred_tile_key(row, tile, ARGRED_TILE_PACKS, team);
  ArgredTileStats summary = {ArgredElements::with_key(key), ARGRED_MINUS_INFINITY, 0, 0};
  if (!wanted.score_bound && !wanted.filter_mass && !ARGRED_LOGPROBS) return summary;

  const float best = argred_number(summary.best);
  const uint32_t end = min((tile + 1) * ARGRED_TILE_PACKS, argred_pack_count(row));
  // This reads the tile again, from the cache.
  ARGRED_NO_UNROLL
  for (uint32_t pack = tile * ARGRED_TILE_PACKS + team.lane; pack < end && argred_is_finite(best);
       pack += team.lanes) {
    const ArgredRowPack item = argred_load_pack(row, pack);
    const ArgredDrops drops = argred_drops(item, row.length, best, sampler.gain);
    if (wanted.filter_mass) summary.filter_mass += argred_pack_mass(drops, sampler.filter_scale);
    if (ARGRED_LOGPROBS) summary.plain_mass += argred_pack_mass(drops, sampler.plain_scale);
    if (!wanted.score_bound) continue;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const float noise = argred_noise_bound(argred_hash(sampler.seed, item.first + place));
      summary.score_bound =
          argred_greater(summary.score_bound, drops.at[place] * sampler.scale + noise);
    }
  }
  ARGRED_NO_UNROLL
  for (uint32_t mask = 1; mask < team.lanes; mask *= 2) {
    summary.score_bound =
        argred_greater(summary.score_bound, argred_shuffle_xor(summary.score_bound, mask));
    summary.filter_mass += argred_shuffle_xor(summary.filter_mass, mask);
    if (ARGRED_LOGPROBS) summary.plain_mass += argred_shuffle_xor(summary.plain_mass, mask);
  }
  return summary;
}
