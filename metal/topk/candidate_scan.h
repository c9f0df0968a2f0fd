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

// A long scan keeps this many loads in flight, and looks again only at the packs that matter.
#define ARGRED_SCAN_LOADS 4u

template <typename Candidates>
ARGRED_FN bool argred_is_long(Candidates candidates) {
  const bool most_matter = candidates.listed && candidates.tile_bits < 3;
  return candidates.row.wide_end > 0 && candidates.packs > ARGRED_SCAN_LOADS * ARGRED_THREADS &&
         !most_matter;
}

// The number in its row of one of the candidates' packs.
template <typename Candidates>
ARGRED_FN uint32_t argred_row_pack(Candidates candidates, uint32_t pack) {
  if (!candidates.listed) return pack;
  const uint32_t tile = candidates.tiles[pack >> candidates.tile_bits];
  return tile << candidates.tile_bits | (pack & ((1u << candidates.tile_bits) - 1));
}

template <typename Candidates>
ARGRED_FN ArgredRowPack argred_candidate_pack(Candidates candidates, uint32_t pack) {
  pack = argred_row_pack(candidates, pack);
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

// Has `sink` take each entry of one pack whose key is at least `lowest_key`.
template <typename Candidates, typename Sink>
ARGRED_FN Sink argred_scan_pack(Candidates candidates, uint32_t pack, ArgredWord lowest_key,
                                Sink sink) {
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
  return sink;
}

// The same for a thread's share of all the packs.
template <typename Pointer, typename List, typename Sink>
ARGRED_FN Sink argred_scan(ArgredCandidates<Pointer, List> candidates, ArgredWord lowest_key,
                           Sink sink, uint32_t me) {
  const bool is_long = argred_is_long(candidates);
  ARGRED_NO_UNROLL
  for (uint32_t first = me; first < candidates.packs;
       first += (is_long ? ARGRED_SCAN_LOADS : 1u) * ARGRED_THREADS) {
    uint32_t turns = is_long ? 0u : 1u;
    if (is_long) {
      ARGRED_UNROLL
      for (uint32_t i = 0; i < ARGRED_SCAN_LOADS; i++) {
        const uint32_t pack = first + i * ARGRED_THREADS;
        const ArgredWord bound = argred_key_bound(
            candidates.row, argred_row_pack(candidates, min(pack, candidates.packs - 1)));
        turns |= pack < candidates.packs && bound >= lowest_key ? 1u << i : 0u;
      }
    }
    ARGRED_NO_UNROLL
    for (; turns != 0; turns &= turns - 1) {
      sink = argred_scan_pack(candidates, first + argred_trailing_zeros(turns) * ARGRED_THREADS,
                              lowest_key, sink);
    }
  }
  return sink;
}
