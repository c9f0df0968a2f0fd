// A row read as packs whatever its alignment and strides. A contiguous row's packs follow the
// memory's alignment, so its first pack may begin before the row does.
#pragma once

#include "elements.h"
#include "layout.h"

template <typename Pointer>
struct ArgredPackedRow {
  Pointer start;
  ArgredReduced axes;
  uint32_t lead;      // places in the first pack that lie before the row
  uint32_t length;    // elements in the row
  uint32_t wide_end;  // one load reads any pack that starts below this index
};

// A pack, and the index of its first place. That index wraps around for a place before the row.
struct ArgredRowPack {
  ArgredElements::Pack pack;
  uint32_t first;
};

// The first `length` elements of the row at `start`.
template <typename Pointer>
ARGRED_FN ArgredPackedRow<Pointer> argred_packed_row(Pointer start, ArgredReduced axes,
                                                     uint32_t length) {
  if (!argred_is_contiguous(argred_line(axes)) || length < ARGRED_PACK_LENGTH)
    return {start, axes, 0, length, 0};
  const uint32_t lead = (0u - argred_until_aligned<ARGRED_PACK_LENGTH>(start)) % ARGRED_PACK_LENGTH;
  return {start, axes, lead, length, length - ARGRED_PACK_LENGTH + 1};
}

template <typename Pointer>
ARGRED_FN uint32_t argred_pack_count(ArgredPackedRow<Pointer> row) {
  return (row.lead + row.length + ARGRED_PACK_LENGTH - 1) / ARGRED_PACK_LENGTH;
}

// The best key of a pack that one load reads, and the highest of all keys for any other.
template <typename Pointer>
ARGRED_FN ArgredElements::Word argred_key_bound(ArgredPackedRow<Pointer> row, uint32_t pack) {
  const uint32_t first = pack * ARGRED_PACK_LENGTH - row.lead;
  const bool wide = first < row.wide_end;
  ArgredElements::Pack loaded = {{0, 0, 0, 0}};
  if (wide)
    loaded = argred_load<ArgredElements::Bits, ARGRED_PACK_LENGTH, false>(row.start + first);
  return wide ? ArgredElements::best_key(loaded) : ~ArgredElements::Word(0);
}

// Places outside the row repeat an element of the same pack, which leaves its best key as it is.
template <typename Pointer>
ARGRED_FN ArgredRowPack argred_load_pack(ArgredPackedRow<Pointer> row, uint32_t pack) {
  typedef ArgredElements::Bits Bits;
  const uint32_t first = pack * ARGRED_PACK_LENGTH - row.lead;
  if (first < row.wide_end) {
    return {argred_load<Bits, ARGRED_PACK_LENGTH, false>(row.start + first), first};
  }
  ArgredElements::Pack gathered = {{0, 0, 0, 0}};
  const uint32_t stand_in = first < row.length ? first : 0u;
  ARGRED_UNROLL
  for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
    const uint32_t index = first + place < row.length ? first + place : stand_in;
    gathered = argred_with_element(gathered, place, row.start[argred_offset(row.axes, index)]);
  }
  return {gathered, first};
}
