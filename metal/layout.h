// Where elements lie: runs of axes with their strides, and packs that one wide load fetches.

#include "simdgroup.h"

// Some neighbouring axes of the input, read as one axis in row-major order.
struct ArgredAxes {
  const ARGRED_CONSTANT int* sizes;
  const ARGRED_CONSTANT int64_t* strides;
  int rank;
};

// Every launch sees its input with the kept axes first and the reduced axes last.
struct ArgredLayout {
  ArgredAxes kept;
  ArgredAxes reduced;
};

template <int KEPT, int REDUCED>
ARGRED_FN ArgredLayout argred_layout(const ARGRED_CONSTANT int* sizes,
                                     const ARGRED_CONSTANT int64_t* strides) {
  return {{sizes, strides, KEPT}, {sizes + KEPT, strides + KEPT, REDUCED}};
}

template <typename Count>
ARGRED_FN Count argred_count(ArgredAxes axes) {
  Count count = 1;
  for (int axis = 0; axis < axes.rank; axis++) count *= Count(axes.sizes[axis]);
  return count;
}

template <typename Count>
ARGRED_FN int64_t argred_offset(ArgredAxes axes, Count position) {
  int64_t offset = 0;
  for (int axis = axes.rank - 1; axis > 0; axis--) {
    const Count size = Count(axes.sizes[axis]);
    offset += int64_t(position % size) * axes.strides[axis];
    position /= size;
  }
  return offset + int64_t(position) * axes.strides[0];
}

ARGRED_FN bool argred_strides_are_multiples(ArgredAxes axes, uint32_t power_of_two) {
  uint32_t low_bits = 0;
  for (int axis = 0; axis < axes.rank; axis++) low_bits |= uint32_t(axes.strides[axis]);
  return low_bits % power_of_two == 0;
}

// The reduced axes as runs of evenly spaced elements. Strides often let a run span several axes,
// and each axis that it does not span costs a division for every load.
struct ArgredLine {
  ArgredAxes outer;  // numbers the runs
  uint32_t run;
  int64_t stride;
};

ARGRED_FN ArgredLine argred_line(ArgredAxes axes) {
  const int last = axes.rank - 1;
  ArgredLine line = {
      {axes.sizes, axes.strides, last}, uint32_t(axes.sizes[last]), axes.strides[last]};
  for (int axis = last - 1; axis >= 0; axis--) {
    if (line.outer.rank == axis + 1 && axes.strides[axis] == line.run * line.stride) {
      line.outer.rank = axis;
      line.run *= uint32_t(axes.sizes[axis]);
    }
  }
  return line;
}

ARGRED_FN int64_t argred_offset(ArgredLine line, uint32_t position) {
  if (line.outer.rank == 0) return position * line.stride;
  return argred_offset(line.outer, position / line.run) + position % line.run * line.stride;
}

ARGRED_FN bool argred_is_contiguous(ArgredLine line) {
  return line.outer.rank == 0 && line.stride == 1;
}

// How many elements lie before the next address that is aligned for a pack of N.
template <int N, typename Pointer>
ARGRED_FN uint32_t argred_until_aligned(Pointer pointer) {
  return (0u - uint32_t((uint64_t)pointer) / uint32_t(sizeof(pointer[0]))) % N;
}

// N neighbouring elements, of at most 16 bytes together.
template <typename Bits, int N>
struct ArgredPack {
  uint32_t words[4];
};

template <typename Bits, int N>
ARGRED_FN Bits argred_element(ArgredPack<Bits, N> pack, int position) {
  const int byte = position * int(sizeof(Bits));
  if (sizeof(Bits) == 8) return Bits(argred_join(pack.words[byte / 4 | 1], pack.words[byte / 4]));
  return Bits(pack.words[byte / 4] >> (byte % 4 * 8));
}

// As argred_element, for a position that is only known at run time.
template <typename Bits, int N>
ARGRED_FN Bits argred_pick(ArgredPack<Bits, N> pack, uint32_t position) {
  const uint32_t byte = position * uint32_t(sizeof(Bits));
  const uint32_t low = byte < 8 ? pack.words[0] : pack.words[2];
  const uint32_t high = byte < 8 ? pack.words[1] : pack.words[3];
  return Bits(argred_join(high, low) >> (byte % 8 * 8));
}

// `pack` with `bits` at a position that was zero.
template <typename Bits, int N>
ARGRED_FN ArgredPack<Bits, N> argred_with_element(ArgredPack<Bits, N> pack, int position,
                                                  uint64_t bits) {
  const int byte = position * int(sizeof(Bits));
  pack.words[byte / 4] |= uint32_t(bits) << (byte % 4 * 8);
  if (sizeof(Bits) == 8) pack.words[byte / 4 | 1] = uint32_t(bits >> 32);
  return pack;
}

// One load of an aligned pack of 4, 8 or 16 bytes. ONCE says that no one will read it again.
template <typename Bits, int N, bool ONCE, typename Pointer>
ARGRED_FN ArgredPack<Bits, N> argred_load(Pointer first) {
  if (N * sizeof(Bits) == 16) {
    const uint4 words = argred_read<ONCE>(argred_cast<uint4>(first));
    return {{words.x, words.y, words.z, words.w}};
  }
  if (N * sizeof(Bits) == 8) {
    const uint2 words = argred_read<ONCE>(argred_cast<uint2>(first));
    return {{words.x, words.y, 0, 0}};
  }
  return {{*argred_cast<uint32_t>(first), 0, 0, 0}};
}

// A pack put together from elements `stride` apart, at any alignment.
template <typename Bits, int N, typename Pointer>
ARGRED_FN ArgredPack<Bits, N> argred_gather(Pointer first, int64_t stride) {
  ArgredPack<Bits, N> pack = {{0, 0, 0, 0}};
  ARGRED_UNROLL
  for (int position = 0; position < N; position++) {
    pack = argred_with_element(pack, position, first[position * stride]);
  }
  return pack;
}
