// What is still in the running in one row, and a pass of ARGRED_THREADS threads over it.
#pragma once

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
  bool quartered;  // a "pack" is one word of a real one, to share few of them among many threads
};

template <typename Pool>
ARGRED_FN ArgredRowPack argred_pool_pack(Pool pool, uint32_t pack) {
  if (pool.listed) {
    const uint32_t tile = pool.tiles[pack >> pool.tile_bits];
    pack = tile << pool.tile_bits | (pack & ((1u << pool.tile_bits) - 1));
  }
  ArgredRowPack item = argred_load_pack(pool.row, pool.quartered ? pack / 4 : pack);
  if (pool.quartered) {
    const ArgredPack<uint32_t, 4> words = {
        {item.pack.words[0], item.pack.words[1], item.pack.words[2], item.pack.words[3]}};
    const uint32_t word = argred_element_at(words, pack % 4);
    item =
        ArgredRowPack{{{word, word, word, word}}, item.first + pack % 4 * (ARGRED_PACK_LENGTH / 4)};
  }
  return item;
}

// Has `sink` take each of the pool's entries whose key is at least `lowest_key`. More loads in
// flight would cost more in registers and code than they gain.
template <typename Pool, typename Sink>
ARGRED_FN Sink argred_pour(Pool pool, ArgredWord lowest_key, Sink sink, uint32_t me) {
  ARGRED_NO_UNROLL
  for (uint32_t pack = me; pack < pool.packs; pack += ARGRED_THREADS) {
    const ArgredRowPack item = argred_pool_pack(pool, pack);
    // Most elements fall short, so they cost one bit each and only the others get a turn.
    uint32_t places = ArgredElements::reaching(item.pack, lowest_key);
    if (pool.quartered) places &= (1u << ARGRED_PACK_LENGTH / 4) - 1;
    ARGRED_NO_UNROLL
    for (; places != 0; places &= places - 1) {
      const uint32_t place = argred_trailing_zeros(places);
      const uint32_t index = item.first + place;
      if (index >= pool.row.length) continue;
      const ArgredEntry entry = {argred_mirror(index, pool.row.length, pool.ties_last),
                                 ArgredElements::key(argred_element_at(item.pack, place))};
      sink.take(entry, index);
    }
  }
  return sink;
}
