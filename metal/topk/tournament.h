// Top-k of a row that is too long for a simdgroup's registers, for a small k. Lane i owns packs i,
// i + 32 and so on, and keeps only their two best entries. If both win, all lanes read those packs
// again to find the next. The whole simdgroup must call argred_successor together.
#pragma once

#include "../common/packed_row.h"
#include "team_entries.h"

struct ArgredBestPair {
  ArgredEntry first;
  ArgredEntry second;

  ARGRED_FN void take(ArgredEntry entry) ARGRED_THREAD {
    const bool leads = argred_better(entry, first);
    second =
        argred_choose(leads, first, argred_choose(argred_better(entry, second), entry, second));
    first = argred_choose(leads, entry, first);
  }
};

// The two best packs, as entries whose ties count packs.
template <typename Pointer>
struct ArgredBestPacks {
  typedef ArgredRowPack Item;
  ArgredPackedRow<Pointer> row;
  bool ties_last;
  ArgredBestPair best;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_load_pack(row, pack); }
  ARGRED_FN void add(Item item, uint32_t pack) ARGRED_THREAD {
    best.take(argred_short_entry(ArgredElements::best_key(item.pack),
                                 argred_mirror(pack, argred_pack_count(row), ties_last)));
  }
};

// A lane's two best entries, with zeros for any that it lacks. They lie in its two best packs.
template <typename Pointer>
ARGRED_FN ArgredBestPair argred_lane_best(ArgredPackedRow<Pointer> row, bool ties_last,
                                          uint32_t lane) {
  const uint32_t count = argred_pack_count(row);
  ArgredBestPair best = {{0, 0}, {0, 0}};
  const ArgredBestPacks<Pointer> none = {row, ties_last, best};
  const ArgredBestPair packs = argred_visit<4>(none, lane, count, ARGRED_SIMD_SIZE).best;
  ARGRED_NO_UNROLL
  for (uint32_t turn = 0; turn < 2 && lane + turn * ARGRED_SIMD_SIZE < count; turn++) {
    const uint32_t tie = argred_short_tie(argred_choose(turn == 0, packs.first, packs.second));
    const ArgredRowPack item = argred_load_pack(row, argred_mirror(tie, count, ties_last));
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const uint32_t index = item.first + place;
      const ArgredWord key = ArgredElements::key(argred_element(item.pack, place));
      if (index < row.length)
        best.take(argred_short_entry(key, argred_mirror(index, row.length, ties_last)));
    }
  }
  return best;
}

// The best entry of lane `owner` that `winner` beats, or zeros.
template <typename Pointer>
ARGRED_FN ArgredEntry argred_successor(ArgredPackedRow<Pointer> row, bool ties_last,
                                       ArgredEntry winner, uint32_t owner, uint32_t lane) {
  const uint32_t width = ARGRED_PACK_LENGTH;
  ArgredEntry mine = {0, 0};
  ARGRED_NO_UNROLL
  for (uint32_t place = (lane / width * ARGRED_SIMD_SIZE + owner) * width + lane % width;
       place < row.lead + row.length; place += ARGRED_SIMD_SIZE * ARGRED_SIMD_SIZE) {
    if (place < row.lead) continue;
    const uint32_t index = place - row.lead;
    const ArgredEntry entry =
        argred_short_entry(ArgredElements::key(row.start[argred_offset(row.axes, index)]),
                           argred_mirror(index, row.length, ties_last));
    if (argred_better(winner, entry) && argred_better(entry, mine)) mine = entry;
  }
  return argred_team_best(mine, ARGRED_SIMD_SIZE);
}
