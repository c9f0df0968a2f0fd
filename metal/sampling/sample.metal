// The sampler's second launch, with a threadgroup for each row.
// `best` and `stats` are the outputs of tile_stats.metal.
#include "sample.h"

ARGRED_SHARED ArgredEntry entries[ARGRED_THREADS * ARGRED_ITEMS];
ARGRED_SHARED uint32_t tiles[ARGRED_MAX_TILES];
ARGRED_SHARED uint64_t numbers[ARGRED_SIMDGROUPS];

#include "../topk/group_row.inc"

const uint32_t length = argred_count<uint32_t>(layout.reduced);

#include "../sort/histogram.inc"
#include "sampler.inc"

const auto start = argred_cast<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const uint64_t first_tile = uint64_t(row) * uint32_t(best_shape[1]);
const ArgredTiledRow<const ARGRED_DEVICE ArgredElements::Bits*> tiled = {
    argred_row_from_zero(start, layout.reduced), (length - 1) / ARGRED_TILE_LENGTH + 1,
    argred_cast<ArgredElements::Bits>(best) + first_tile, stats + first_tile * ARGRED_STATS};
const ArgredSharedBuffers buffers = argred_shared_buffers(entries, tiles, ARGRED_LISTED_K);
const ArgredExchange exchange = {numbers, group};

const ArgredToken token = argred_sample(tiled, sampler, buffers, exchange);
if (me == 0) argred_store_token(token, row, ARGRED_OUTPUTS);
