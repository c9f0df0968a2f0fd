// The operator for every reduction without indices. ARGRED_MONOID names its arithmetic.
#pragma once

#include "monoids.h"
#include "settings.h"

// ARGRED_STORED is unsigned, and as wide as the result. A float is rounded, and anything else is
// bits.
ARGRED_FN ARGRED_STORED argred_stored(float number) {
  return ARGRED_STORED(sizeof(ARGRED_STORED) == 2 ? uint32_t(argred_rounded_bits(number))
                                                  : argred_bits_of_float(number));
}

template <typename Bits>
ARGRED_FN ARGRED_STORED argred_stored(Bits bits) {
  return ARGRED_STORED(bits);
}

struct ArgredOp {
  typedef ARGRED_MONOID Monoid;
  typedef ArgredElements::Bits Bits;
  typedef ArgredElements::Word Word;
  typedef ArgredElements::Pack Pack;

  struct alignas(ARGRED_STATE_BYTES) State {
    Monoid::Total total;
  };
  static_assert(sizeof(State) == ARGRED_STATE_BYTES, "a monoid's Total is too large");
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
    return {Monoid::shuffled(mine.total, mask)};
  }
  static ARGRED_FN State simd_merge(State mine) { return {Monoid::simd(mine.total)}; }

  template <typename Count, typename Value>
  static ARGRED_FN void store(State state, Count output, ARGRED_DEVICE Value* results) {
    ((ARGRED_DEVICE ARGRED_STORED*)results)[output] = argred_stored(Monoid::result(state.total));
  }

  template <typename Count, typename Value>
  static ARGRED_FN void store_divided(State state, int64_t length, Count output,
                                      ARGRED_DEVICE Value* results) {
    ((ARGRED_DEVICE ARGRED_STORED*)results)[output] =
        argred_stored(float(Monoid::result(state.total)) / float(length));
  }
};
