// The operator for every reduction without indices. ARGRED_MONOID names its arithmetic.
#pragma once

#include "monoids.h"

// A float is converted. Anything else is bits, and ARGRED_STORED is unsigned and as wide as Value.
template <typename Value>
ARGRED_FN void argred_put(ARGRED_DEVICE Value* output, float number) {
  *output = Value(number);
}

template <typename Value, typename Bits>
ARGRED_FN void argred_put(ARGRED_DEVICE Value* output, Bits bits) {
  *(ARGRED_DEVICE ARGRED_STORED*)output = ARGRED_STORED(bits);
}

struct ArgredOp {
  typedef ARGRED_MONOID Monoid;
  typedef ArgredElements::Bits Bits;
  typedef ArgredElements::Word Word;
  typedef ArgredElements::Pack Pack;

  // The launch allots four words to a partial state.
  struct alignas(16) State {
    Monoid::Total total;
  };
  typedef State Scan;

  static ARGRED_FN bool indexed() { return false; }
  static ARGRED_FN State identity() { return {Monoid::identity()}; }
  static ARGRED_FN State add(State state, Bits bits, uint32_t) {
    return {Monoid::combine(state.total, Monoid::of(bits))};
  }

  static ARGRED_FN Scan start_scan() { return identity(); }
  static ARGRED_FN Scan add_pack(Scan scan, Pack pack, uint32_t) {
    return {Monoid::combine(scan.total, Monoid::of_pack(pack))};
  }
  static ARGRED_FN State finish_scan(Scan scan) { return scan; }

  static ARGRED_FN State merge(State a, State b) { return {Monoid::combine(a.total, b.total)}; }
  static ARGRED_FN State shuffle_xor(State mine, uint32_t mask) {
    return {argred_shuffle_xor(mine.total, mask)};
  }
  static ARGRED_FN State simd_merge(State mine) { return {Monoid::simd(mine.total)}; }

  template <typename Count, typename Value>
  static ARGRED_FN void store(State state, Count output, ARGRED_DEVICE Value* results) {
    argred_put(results + output, Monoid::result(state.total));
  }

  template <typename Count, typename Value>
  static ARGRED_FN void store_mean(State state, int64_t length, Count output,
                                   ARGRED_DEVICE Value* results) {
    argred_put(results + output, float(Monoid::result(state.total)) / float(length));
  }
};
