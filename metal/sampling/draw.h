// What the sampler learns from the tiles' statistics: the best logit, the mass, and the allowed
// token with the best score. The whole threadgroup must ask together.
#pragma once

#include "../common/best_two.h"
#include "exchange.h"
#include "masses.h"

// A row, with what the first launch left for its tiles.
template <typename Pointer>
struct ArgredTiledRow {
  ArgredPackedRow<Pointer> row;
  uint32_t tiles;
  const ARGRED_DEVICE ArgredElements::Bits* best;
  const ARGRED_DEVICE float* stats;
};

template <typename Row, typename Visitor>
struct ArgredTileReader {
  typedef ArgredTileSummary Item;
  Row tiled;
  int stat;
  Visitor visitor;

  ARGRED_FN Item load(uint32_t tile) const ARGRED_THREAD {
    return {tiled.best[tile], tiled.stats[tile * ARGRED_STATS + stat]};
  }
  ARGRED_FN void add(Item item, uint32_t tile) ARGRED_THREAD { visitor.take(item, tile); }
};

// Has `visitor` take this thread's share of the tiles.
template <typename Row, typename Visitor>
ARGRED_FN Visitor argred_visit_tiles(Row tiled, int stat, Visitor visitor, uint32_t me) {
  const ArgredTileReader<Row, Visitor> reader = {tiled, stat, visitor};
  return argred_visit<3>(reader, me, tiled.tiles, ARGRED_THREADS).visitor;
}

struct ArgredBestTile {
  ArgredKeyRange keys;

  ARGRED_FN void take(ArgredTileSummary summary, uint32_t) ARGRED_THREAD {
    keys = argred_widened(keys, ArgredElements::key(summary.best));
  }
};

// The least and the greatest of the tiles' best keys.
template <typename Row>
ARGRED_FN ArgredKeyRange argred_range_of_tiles(Row tiled, ArgredGroup group) {
  const ArgredBestTile none = {argred_empty_range()};
  return argred_group_range(argred_visit_tiles(tiled, 0, none, group.me).keys, group);
}

// The mass of the whole row, in the statistic that `scale` belongs to.
template <typename Row>
ARGRED_FN uint64_t argred_row_mass(Row tiled, int stat, float scale, ArgredFilters filters,
                                   ArgredExchange exchange) {
  const ArgredRowMass none = {filters, scale, 0};
  return argred_group_sum(argred_visit_tiles(tiled, stat, none, exchange.group.me).mass, exchange);
}

// The two best score bounds below `previous`, each with its tile.
struct ArgredBestBounds {
  ArgredFilters filters;
  uint64_t previous;
  ArgredBestTwo<uint64_t> best;

  ARGRED_FN void take(ArgredTileSummary summary, uint32_t tile) ARGRED_THREAD {
    const float drop = filters.drop(argred_number(summary.best));
    const uint64_t rank =
        argred_join(argred_score_key(drop * filters.sampler.scale + summary.stat), ~tile);
    if (rank < previous && filters.may_hold(summary.best)) best.take(rank);
  }
};

// Reads tiles in the order of their score bounds, a tile a simdgroup, until no bound is left that
// reaches the best score. The first round nearly always has the winner.
template <typename Row>
ARGRED_FN ArgredPick argred_draw_from_tiles(Row tiled, ArgredFilters filters,
                                            ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  ArgredPick pick = {0, 0, 0};
  uint64_t previous = ~uint64_t(0);
  ARGRED_NO_UNROLL
  do {
    // Each thread offers the two best of its tiles that its simdgroup has not read.
    const ArgredBestBounds none = {filters, previous, {0, 0}};
    const auto mine = argred_visit_tiles(tiled, ARGRED_SCORE_BOUND, none, group.me).best;
    previous = argred_simd_max(mine.first);
    pick.unread = uint32_t((mine.first == previous ? mine.second : mine.first) >> 32);

    if (previous >> 32 >= max(pick.rank >> 32, uint64_t(1))) {
      const uint32_t start = ~uint32_t(previous) * ARGRED_TILE_LENGTH + group.lane;
      ArgredElements::Bits elements[ARGRED_TILE_LENGTH / ARGRED_SIMD_SIZE];
      ARGRED_UNROLL
      for (uint32_t i = 0; i < ARGRED_TILE_LENGTH / ARGRED_SIMD_SIZE; i++) {
        const uint32_t index = min(start + i * ARGRED_SIMD_SIZE, tiled.row.length - 1);
        elements[i] = tiled.row.start[argred_offset(tiled.row.axes, index)];
      }
      ARGRED_UNROLL
      for (uint32_t i = 0; i < ARGRED_TILE_LENGTH / ARGRED_SIMD_SIZE; i++) {
        const uint32_t index = min(start + i * ARGRED_SIMD_SIZE, tiled.row.length - 1);
        pick = filters.better_pick(pick, elements[i], index);
      }
    }
    pick = argred_group_best(pick, exchange);
  } while (pick.unread >= max(uint32_t(pick.rank >> 32), 1u));
  return pick;
}
