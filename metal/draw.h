// The sampler's two questions about a row: which allowed token scores best, and how much mass lies
// from some key up. The whole threadgroup must ask together.

#include "candidates.h"
#include "pool.h"

// A row, with what the first launch left for its tiles.
template <typename Pointer>
struct ArgredTiledRow {
  ArgredPackedRow<Pointer> row;
  uint32_t tiles;
  const ARGRED_DEVICE ArgredElements::Bits* best;
  const ARGRED_DEVICE float* stats;
};

// The mass of the whole row, in the statistic that `scale` belongs to.
template <typename Row>
ARGRED_FN uint64_t argred_row_mass(Row tiled, int stat, float scale, ArgredCandidates candidates,
                                   ArgredExchange exchange) {
  uint64_t mass = 0;
  for (uint32_t tile = exchange.group.me; tile < tiled.tiles; tile += ARGRED_THREADS) {
    const float share =
        argred_fast_exp2((argred_number(tiled.best[tile]) - candidates.best) * scale);
    mass += candidates.fixed(tiled.stats[tile * ARGRED_STATS + stat] * share);
  }
  return argred_group_sum(mass, exchange);
}

// Reads tiles in the order of their score bounds, a tile a simdgroup, until no bound is left that
// reaches the best score. The first round nearly always has the winner.
template <typename Row>
ARGRED_FN ArgredPick argred_draw_from_tiles(Row tiled, ArgredCandidates candidates,
                                            ArgredExchange exchange) {
  const ArgredGroup group = exchange.group;
  ArgredPick pick = {0, 0, 0};
  uint64_t previous = ~uint64_t(0);
  ARGRED_NO_UNROLL
  do {
    // Each thread offers the two best of its tiles that its simdgroup has not read.
    uint64_t first = 0, second = 0;
    for (uint32_t tile = group.me; tile < tiled.tiles; tile += ARGRED_THREADS) {
      const ArgredElements::Bits bits = tiled.best[tile];
      const float bound = (argred_number(bits) - candidates.best) * candidates.sampler.scale +
                          tiled.stats[tile * ARGRED_STATS + ARGRED_SCORE_BOUND];
      const uint64_t rank = argred_join(argred_score_key(bound), ~tile);
      if (rank >= previous || !candidates.may_hold(ArgredElements::key(bits))) continue;
      second = max(second, min(first, rank));
      first = max(first, rank);
    }
    previous = argred_simd_max(first);
    pick.unread = uint32_t((first == previous ? second : first) >> 32);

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
        pick = candidates.better_pick(pick, ArgredElements::key(elements[i]), index);
      }
    }
    pick = argred_group_best(pick, exchange);
  } while (pick.unread >= max(uint32_t(pick.rank >> 32), 1u));
  return pick;
}

template <typename Pool>
struct ArgredMassReader {
  typedef ArgredRowPack Item;
  Pool pool;
  ArgredCandidates candidates;
  uint64_t mass;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_draw(pool, pack); }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD {
    const ArgredDrops drops = argred_drops(item, pool.row.length, candidates.best);
    float sum = 0;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const ArgredWord rank = argred_rank(ArgredElements::order(),
                                          ArgredElements::widen(argred_element(item.pack, place)));
      const float weight = argred_fast_exp2(drops.at[place] * candidates.sampler.filter_scale);
      if (rank >= candidates.lowest_key) sum += weight;
    }
    mass += candidates.fixed(sum);
  }
};

// The mass of the keys from candidates.lowest_key up. It reads only the tiles that have some, which
// on a model's logits are few. `list` has room for ARGRED_MAX_TILES.
template <typename Pointer>
ARGRED_FN uint64_t argred_mass_in_tiles(ArgredTiledRow<Pointer> tiled, ArgredCandidates candidates,
                                        ARGRED_THREADGROUP uint32_t* list,
                                        ArgredExchange exchange) {
  typedef ArgredPool<Pointer, ARGRED_THREADGROUP uint32_t*> Pool;
  const ArgredGroup group = exchange.group;
  const uint32_t tile_bits = argred_trailing_zeros(ARGRED_TILE_PACKS);
  ArgredMassReader<Pool> reader = {{tiled.row, false, 0, true, list, tile_bits}, candidates, 0};
  ARGRED_NO_UNROLL
  for (uint32_t first = 0; first < tiled.tiles; first += ARGRED_MAX_TILES) {
    if (first > 0) argred_barrier();
    if (group.me == 0) argred_counter_write(group.bins, 0);
    argred_barrier();
    const uint32_t end = min(first + ARGRED_MAX_TILES, tiled.tiles);
    for (uint32_t tile = first + group.me; tile < end; tile += ARGRED_THREADS) {
      if (ArgredElements::key(tiled.best[tile]) >= candidates.lowest_key) {
        list[argred_counter_add(group.bins, 1)] = tile;
      }
    }
    argred_barrier();
    const uint32_t packs = argred_counter_read(group.bins) << tile_bits;
    reader = argred_visit<2>(reader, group.me, packs, ARGRED_THREADS);
  }
  return argred_group_sum(reader.mass, exchange);
}
