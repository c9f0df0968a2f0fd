// The candidates of a selection: the part of a row that may still hold its best k. A threadgroup of
// ARGRED_THREADS threads scans them together.
#pragma once

#include "../common/packed_row.h"
#include "../sort/entries.h"

// The packs of a row: all of them, or those of some listed tiles.
template <typename Pointer, typename List>
struct ArgredCandidates {
  ArgredPackedRow<Pointer> row;
  bool ties_last;
  uint32_t packs;
  bool listed;
  List tiles;
  uint32_t tile_bits;  // a tile has 2^tile_bits packs
  bool quartered;  // a "pack" is one word of a real one, to share few of them among many threads
};

template <typename Candidates>
ARGRED_FN ArgredRowPack argred_candidate_pack(Candidates candidates, uint32_t pack) {
  if (candidates.listed) {
    const uint32_t tile = candidates.tiles[pack >> candidates.tile_bits];
    pack = tile << candidates.tile_bits | (pack & ((1u << candidates.tile_bits) - 1));
  }
  ArgredRowPack item = argred_load_pack(candidates.row, candidates.quartered ? pack / 4 : pack);
  if (candidates.quartered) {
    const ArgredPack<uint32_t, 4> words = {
        {item.pack.words[0], item.pack.words[1], item.pack.words[2], item.pack.words[3]}};
    const uint32_t word = argred_element_at(words, pack % 4);
    item =
        ArgredRowPack{{{word, word, word, word}}, item.first + pack % 4 * (ARGRED_PACK_LENGTH / 4)};
  }
  return item;
}

// Has `sink` take each of the candidates' entries whose key is at least `lowest_key`. More loads in
// flight would cost more in registers and code than they gain.
template <typename Candidates, typename Sink>
ARGRED_FN Sink argred_scan(Candidates candidates, ArgredWord lowest_key, Sink sink, uint32_t me) {
  ARGRED_NO_UNROLL
  for (uint32_t pack = me; pack < candidates.packs; pack += ARGRED_THREADS) {
    const ArgredRowPack item = argred_candidate_pack(candidates, pack);
    // Most elements fall short, so they cost one bit each and only the others get a turn.
    uint32_t places = ArgredElements::reaching(item.pack, lowest_key);
    if (candidates.quartered) places &= (1u << ARGRED_PACK_LENGTH / 4) - 1;
    ARGRED_NO_UNROLL
    for (; places != 0; places &= places - 1) {
      const uint32_t place = argred_trailing_zeros(places);
      const uint32_t index = item.first + place;
      if (index >= candidates.row.length) continue;
      const ArgredEntry entry = {argred_mirror(index, candidates.row.length, candidates.ties_last),
                                 ArgredElements::key(argred_element_at(item.pack, place))};
      sink.take(entry, index);
    }
  }
  return sink;
}
