// Gathers the best k entries of a row, and perhaps a few more, in no order.

#include "sort.h"
#include "threshold.h"

#if ARGRED_SORTS
#define ARGRED_ROOM_BARRIER argred_barrier
#else
#define ARGRED_ROOM_BARRIER argred_device_barrier
#endif

template <typename Pool, typename Entries>
struct ArgredCollectReader {
  typedef ArgredRowPack Item;
  Pool pool;
  ArgredEntry floor;
  Entries entries;
  uint32_t limit;
  ARGRED_THREADGROUP ArgredCounter* counter;
  uint32_t counted_before;

  ARGRED_FN Item load(uint32_t pack) const ARGRED_THREAD { return argred_draw(pool, pack); }
  ARGRED_FN bool wants(ArgredEntry entry) const ARGRED_THREAD {
    return argred_is_real(pool, entry) && !argred_better(floor, entry);
  }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD {
    if (ArgredElements::best_key(item.pack) < floor.key) return;
    uint32_t count = 0;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      count += wants(argred_entry(pool, item, place)) ? 1u : 0u;
    }
    uint32_t slot = argred_counter_add(counter, count) - counted_before;
    if (slot + count > limit) return;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const ArgredEntry entry = argred_entry(pool, item, place);
      if (wants(entry)) entries[slot++] = entry;
    }
  }
};

// Where a selection puts what it finds, in threadgroup memory or on the device, and how much.
template <typename Entries, typename List>
struct ArgredRoom {
  Entries entries;
  uint32_t max_entries;
  List tiles;
  uint32_t max_tiles;  // at most max_entries
};

// Leaves from k to room.max_entries entries that include the best k, and returns their number. If
// top.size is not 0, it first selects among tiles of that many packs, by their best elements.
// The whole threadgroup must call this together.
template <typename Pointer, typename Entries, typename List>
ARGRED_FN uint32_t argred_select(ArgredPackedRow<Pointer> row, Pointer tile_best,
                                 ArgredSettings top, ArgredRoom<Entries, List> room,
                                 ArgredGroup group) {
  typedef ArgredPool<Pointer, List> Pool;
  ARGRED_THREADGROUP ArgredCounter* counter = group.bins + ARGRED_BINS;
  for (uint32_t i = group.me; i <= ARGRED_BINS; i += ARGRED_THREADS) {
    argred_counter_clear(group.bins + i);
  }
  argred_barrier();

  const uint32_t tile_bits = argred_bit_length(top.size / 2);
  const uint32_t tiles = (argred_pack_count(row) + top.size - 1) >> tile_bits;
  bool among_tiles = top.size > 0 && tiles > room.max_tiles;
  Pool pool = {row, top.ties_last, 0, false, room.tiles, tile_bits};
  if (among_tiles) pool.row = {tile_best, row.axes, true, 0, tiles, tiles + ARGRED_PACK_LENGTH};
  pool.packs = argred_pack_count(pool.row);

  // One loop serves the tiles and then the elements, so that each pass is compiled once.
  ArgredKeyRange range = {0, 0};
  ArgredEntry floor = {0, 0};
  uint32_t counted = 0;
  bool too_many = pool.row.length > (among_tiles ? room.max_tiles : room.max_entries);
  if (too_many) range = argred_key_range(pool, top.k, group);
  ARGRED_NO_UNROLL
  for (;;) {
    const uint32_t limit = among_tiles ? room.max_tiles : room.max_entries;
    if (too_many) floor = argred_threshold(pool, range, top.k, limit, group);
    const ArgredCollectReader<Pool, Entries> reader = {pool,  floor,   room.entries,
                                                       limit, counter, counted};
    argred_pass(reader, group);
    ARGRED_ROOM_BARRIER();
    const uint32_t count = argred_counter_read(counter) - counted;
    counted += count;
    too_many = count > limit;
    if (!among_tiles && !too_many) return count;
    if (too_many) continue;

    for (uint32_t i = group.me; i < count; i += ARGRED_THREADS) {
      room.tiles[i] = argred_mirror(uint32_t(room.entries[i].tie), tiles, top.ties_last);
    }
    ARGRED_ROOM_BARRIER();
    // Few elements reach the tiles' threshold unless they tie, so try it before seeking another.
    among_tiles = false;
    pool = {row, top.ties_last, count << tile_bits, true, room.tiles, tile_bits};
    floor.tie = 0;
    range.low = floor.key;
  }
}
