// The second launch of a split: it merges the partial states of each output.
#pragma once

#include "../common/teams.h"

template <typename Op>
struct ArgredPartialReader {
  typedef typename Op::State Item;
  const ARGRED_DEVICE Item* partials;
  Item state;

  ARGRED_FN Item load(uint32_t split) const ARGRED_THREAD { return partials[split]; }
  ARGRED_FN void add(Item item, uint32_t) ARGRED_THREAD { state = Op::merge(state, item); }
};
