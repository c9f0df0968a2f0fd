// The draw of sample.h for a short row, by a team that reads the row again for each step.
//
// The rows of one simdgroup can need different steps, by their settings or their rejections. A
// shuffle needs every lane, so all teams take each step that any of them needs.
#pragma once

#include "masses.h"
#include "tile_stats.h"

template <typename Pointer>
struct ArgredShortRow {
  ArgredPackedRow<Pointer> row;
  ArgredTeam team;
};

template <typename Pointer>
ARGRED_FN ArgredShortRow<Pointer> argred_short_row(ArgredPackedRow<Pointer> row, ArgredTeam team) {
  return {row, team};
}

template <typename Row, typename Visitor>
struct ArgredTokenReader {
  typedef ArgredElements::Bits Item;
  Row row;
  Visitor visitor;

  ARGRED_FN Item load(uint32_t index) const ARGRED_THREAD {
    return row.start[argred_offset(row.axes, index)];
  }
  ARGRED_FN void add(Item bits, uint32_t index) ARGRED_THREAD { visitor.take(bits, index); }
};

// Has `visitor` take this lane's share of the tokens.
template <typename Pointer, typename Visitor>
ARGRED_FN Visitor argred_visit_tokens(ArgredShortRow<Pointer> tokens, Visitor visitor) {
  const ArgredTokenReader<ArgredPackedRow<Pointer>, Visitor> reader = {tokens.row, visitor};
  return argred_visit<4>(reader, tokens.team.lane, tokens.row.length, tokens.team.lanes).visitor;
}

struct ArgredBestToken {
  uint64_t rank;

  ARGRED_FN void take(ArgredElements::Bits bits, uint32_t index) ARGRED_THREAD {
    rank = max(rank, argred_join(ArgredElements::key(bits), ~index));
  }
};

struct ArgredAllowedCount {
  ArgredFilters filters;
  uint32_t count;

  ARGRED_FN void take(ArgredElements::Bits bits, uint32_t index) ARGRED_THREAD {
    const bool within_top_k = filters.within_top_k(ArgredElements::key(bits), index);
    count += within_top_k && filters.within_min_p(argred_number(bits)) ? 1 : 0;
  }
};

struct ArgredListedMass {
  ArgredTopKMass sum;

  ARGRED_FN void take(ArgredElements::Bits bits, uint32_t index) ARGRED_THREAD {
    sum.take(ArgredEntry{0, ArgredElements::key(bits)}, index);
  }
};

struct ArgredBestScore {
  ArgredFilters filters;
  ArgredPick pick;

  ARGRED_FN void take(ArgredElements::Bits bits, uint32_t index) ARGRED_THREAD {
    pick = filters.better_pick(pick, bits, index);
  }
};

template <typename Row>
ARGRED_FN uint32_t argred_count_allowed(Row tokens, ArgredFilters filters) {
  const ArgredAllowedCount none = {filters, 0};
  return argred_team_sum(argred_visit_tokens(tokens, none).count, tokens.team);
}

// A floor that exactly k entries reach, found one bit at a time. For k = 0, all of them do.
template <typename Row>
ARGRED_FN ArgredEntry argred_floor_of(Row tokens, uint32_t k, ArgredFilters trial) {
  trial.lowest_exponent = ARGRED_MINUS_INFINITY;
  ArgredEntry floor = {0, 0};
  bool searching = k > 0;
  ARGRED_NO_UNROLL
  for (uint64_t bit = uint64_t(1) << 63; argred_simd_any(searching); bit /= 2) {
    if (bit == uint64_t(1) << (31 + ArgredElements::padding())) {
      bit = uint64_t(1) << argred_bit_length(trial.length);  // on from the key to the tie
    }
    trial.top_k_floor = ArgredEntry{floor.tie | uint32_t(bit), floor.key | uint32_t(bit >> 32)};
    const uint32_t count = argred_count_allowed(tokens, trial);
    if (searching && count >= k) floor = trial.top_k_floor;
    searching = searching && count != k;
  }
  return floor;
}

template <typename Row>
ARGRED_FN uint64_t argred_top_k_mass(Row tokens, ArgredFilters filters) {
  const ArgredListedMass none = {{filters, 0}};
  return argred_team_sum(argred_visit_tokens(tokens, none).sum.mass, tokens.team);
}

template <typename Row>
ARGRED_FN uint64_t argred_mass_above(Row tokens, ArgredFilters filters) {
  ArgredMassAbove above = {filters, 0, 0};
  ARGRED_NO_UNROLL
  for (uint32_t pack = tokens.team.lane; pack < argred_pack_count(tokens.row);
       pack += tokens.team.lanes) {
    above.take(argred_load_pack(tokens.row, pack));
  }
  return argred_team_sum(above.mass, tokens.team);
}

struct ArgredRowMasses {
  ArgredRowMass filter;
  ArgredRowMass plain;
};

template <typename Row>
ARGRED_FN ArgredRowMasses argred_row_masses(Row tokens, ArgredFilters filters, bool has_top_p) {
  ArgredRowMasses masses = {{filters, filters.sampler.filter_scale, 0},
                            {filters, filters.sampler.plain_scale, 0}};
  const ArgredWanted wanted = {false, argred_simd_any(has_top_p)};
  if (!wanted.filter_mass && !ARGRED_LOGPROBS) return masses;
  ARGRED_NO_UNROLL
  for (uint32_t tile = 0; tile * ARGRED_TILE_LENGTH < tokens.row.length; tile++) {
    const ArgredTileStats summary =
        argred_tile_stats(tokens.row, tile, filters.sampler, wanted, tokens.team);
    if (!argred_is_finite(argred_number(summary.best))) continue;
    masses.filter.take(ArgredTileSummary{summary.best, argred_mass_stat(summary.filter_mass)},
                       tile);
    masses.plain.take(ArgredTileSummary{summary.best, argred_mass_stat(summary.plain_mass)}, tile);
  }
  return masses;
}

template <typename Row>
ARGRED_FN ArgredToken argred_sample_short(Row tokens, ArgredSampler sampler) {
  const ArgredBestToken nothing = {0};
  const uint64_t first = argred_team_max(argred_visit_tokens(tokens, nothing).rank, tokens.team);
  ArgredPick pick = {first, uint32_t(first >> 32), 0};
  ArgredFilters filters = argred_filters(sampler, tokens.row.length);
  filters.best = argred_logit(pick.key);
  const bool finite = argred_is_finite(filters.best);
  bool drawing = finite && !sampler.greedy;
  // Such a row has no masses, so its lanes go through the steps with nothing to read.
  if (!finite) tokens.team.lane = tokens.row.length;

  uint32_t k = drawing ? sampler.top_k : 0u;
  if (sampler.min_tokens > 1) {  // which all rows share
    filters.ties_last = argred_count_allowed(tokens, filters) < sampler.min_tokens && drawing;
    if (filters.ties_last) {
      k = sampler.min_tokens;
      filters.lowest_exponent = ARGRED_MINUS_INFINITY;
    }
  }
  filters.top_k_floor = argred_floor_of(tokens, k, filters);

  const bool has_top_p = drawing && sampler.top_p < 1;
  const bool whole_row = k == 0 || sampler.filter_first;
  const bool listed = argred_adds_by_token(filters, k);
  const ArgredRowMasses masses = argred_row_masses(tokens, filters, has_top_p && whole_row);
  uint64_t mass = 0;
  if (argred_simd_any(has_top_p && !whole_row)) mass = argred_top_k_mass(tokens, filters);
  const float inside = float(whole_row ? masses.filter.mass : mass) * sampler.top_p;

  ARGRED_NO_UNROLL
  while (argred_simd_any(drawing)) {
    const ArgredBestScore none = {filters, {0, 0, 0}};
    const ArgredPick mine = argred_visit_tokens(tokens, none).pick;
    const uint64_t rank = argred_team_max(mine.rank, tokens.team);
    const uint32_t key = argred_team_max(mine.rank == rank ? mine.key : 0u, tokens.team);
    if (drawing) pick = ArgredPick{rank, key, 0};
    drawing = drawing && !argred_is_sure(pick, filters);
    filters.lowest_key = pick.key + 1;
    uint64_t by_token = 0, by_pack = 0;
    if (argred_simd_any(drawing && listed)) by_token = argred_top_k_mass(tokens, filters);
    if (argred_simd_any(drawing && !listed)) by_pack = argred_mass_above(tokens, filters);
    drawing = drawing && float(listed ? by_token : by_pack) >= inside;
  }
  return {~uint32_t(pick.rank), finite && ARGRED_LOGPROBS
                                    ? argred_logprob(pick, filters, masses.plain.mass)
                                    : ARGRED_NAN};
}
