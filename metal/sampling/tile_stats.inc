// A fragment of tile_stats.metal: it finds and stores the statistics of `tile` of `row`.
#include "sampler.inc"

const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const bool has_top_p = sampler.top_p < 1 && (sampler.top_k == 0 || sampler.filter_first);
const ArgredWanted wanted = {argred_simd_any(!argred_lists_tokens(sampler)),
                             argred_simd_any(has_top_p)};
const ArgredTileStats summary =
    argred_tile_stats(argred_row_from_zero(start, layout.reduced), tile, sampler, wanted, team);

if (team.lane == 0) {
  ((ARGRED_DEVICE ArgredElements::Bits*)best)[uint64_t(row) * tiles + tile] = summary.best;
  ARGRED_DEVICE float* output = stats + (uint64_t(row) * tiles + tile) * ARGRED_STATS;
  output[ARGRED_SCORE_BOUND] = summary.score_bound;
  output[ARGRED_FILTER_MASS] = argred_mass_stat(summary.filter_mass);
  if (ARGRED_LOGPROBS) output[ARGRED_PLAIN_MASS] = argred_mass_stat(summary.plain_mass);
}
