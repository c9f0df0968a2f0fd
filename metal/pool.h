// What is still in the running in one row, and a pass of ARGRED_THREADS threads over it.

#include "entries.h"
#include "packed_row.h"

// The packs of a row: all of them, or those of some listed tiles.
template <typename Pointer, typename List>
struct ArgredPool {
  ArgredPackedRow<Pointer> row;
  bool ties_last;
  uint32_t packs;
  bool listed;
  List tiles;
  uint32_t tile_bits;  // a tile has 2^tile_bits packs
};

template <typename Pool>
ARGRED_FN ArgredRowPack argred_draw(Pool pool, uint32_t pack) {
  if (pool.listed) {
    const uint32_t tile = pool.tiles[pack >> pool.tile_bits];
    pack = tile << pool.tile_bits | (pack & ((1u << pool.tile_bits) - 1));
  }
  return argred_load_pack(pool.row, pack);
}

template <typename Pool, typename Sink>
ARGRED_FN Sink argred_offer(Pool pool, ArgredRowPack item, uint32_t place, Sink sink) {
  const uint32_t index = item.first + place;
  if (index >= pool.row.length) return sink;
  const ArgredEntry entry = {argred_mirror(index, pool.row.length, pool.ties_last),
                             ArgredElements::key(argred_pick(item.pack, place))};
  sink.take(entry, index);
  return sink;
}

// Has `sink` take each of the pool's entries whose key is at least `lowest_key`. More loads in
// flight would cost more in registers and code than they gain.
template <typename Pool, typename Sink>
ARGRED_FN Sink argred_pour(Pool pool, ArgredWord lowest_key, Sink sink, uint32_t me) {
  ARGRED_NO_UNROLL
  for (uint32_t pack = me; pack < pool.packs; pack += ARGRED_THREADS) {
    const ArgredRowPack item = argred_draw(pool, pack);
    uint32_t places = ArgredElements::reaching(item.pack, lowest_key);
    if (ARGRED_PACK_LENGTH > 4) {
      // Most elements of a long pack fall short, in every lane, so only the others get a turn.
      ARGRED_NO_UNROLL
      for (; places != 0; places &= places - 1) {
        sink = argred_offer(pool, item, argred_trailing_zeros(places), sink);
      }
    } else if (places != 0) {
      ARGRED_UNROLL
      for (uint32_t place = 0; place < ARGRED_PACK_LENGTH; place++) {
        if ((places >> place & 1) != 0) sink = argred_offer(pool, item, place, sink);
      }
    }
  }
  return sink;
}
