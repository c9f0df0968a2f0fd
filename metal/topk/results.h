// Writing the results of a top-k.
#pragma once

#include "../sort/entries.h"

// The value at and past a row's length.
template <typename Value>
ARGRED_FN ArgredElements::Bits argred_worst(ARGRED_DEVICE Value*) {
  return ArgredElements::narrow(ArgredElements::order().worst);
}

ARGRED_FN ArgredElements::Bits argred_worst(ARGRED_DEVICE bool*) { return !ARGRED_LARGEST; }

template <typename Pointer>
struct ArgredResults {
  Pointer row;
  ArgredReduced axes;
  uint64_t first;  // among the outputs
  uint32_t length;

  // A place past the row's length takes the element of that number, whatever `index` is.
  ARGRED_FN void store(uint32_t place, uint32_t index,
                       ARGRED_DEVICE uint32_t* indices) const ARGRED_THREAD {
    indices[first + place] = is_padding(place) ? place : index;
  }

  // Values are read again, because a key drops NaN's payload and zero's sign.
  template <typename Value>
  ARGRED_FN void store(uint32_t place, uint32_t index, ARGRED_DEVICE uint32_t* indices,
                       ARGRED_DEVICE Value* values) const ARGRED_THREAD {
    store(place, index, indices);
    ArgredElements::Bits value = argred_worst(values);
    if (!is_padding(place)) value = row[argred_offset(axes, index)];
    ((ARGRED_DEVICE ArgredElements::Bits*)values)[argred_index(first + place)] = value;
  }

  ARGRED_FN bool is_padding(uint32_t place) const ARGRED_THREAD {
    return ARGRED_LENGTHS && place >= length;
  }
};

template <typename Pointer>
ARGRED_FN ArgredResults<Pointer> argred_results(Pointer row, ArgredReduced axes, uint64_t first,
                                                uint32_t length) {
  return {row, axes, first, length};
}
