// The operator behind argmax and its relatives: the best element and its lowest index.
//
// ARGRED_VALUES says whether the element itself is wanted.
#pragma once

#include "../common/elements.h"
#include "../platform/simdgroup.h"
#include "settings.h"

struct ArgredOp {
  typedef ArgredElements Elements;
  typedef Elements::Bits Bits;
  typedef Elements::Word Word;
  typedef Elements::Pack Pack;

  struct alignas(ARGRED_STATE_BYTES) State {
    Word key;
    uint32_t index;
    Word bits;
  };

  // The best pack so far. Looking for the best element within it can wait until the end.
  struct Scan {
    Word key;
    uint32_t index;
    Pack pack;
  };

  static ARGRED_FN bool indexed() { return true; }

  // If nothing beats key zero then every element has it, and the first one is the answer.
  static ARGRED_FN State identity() {
    return {0, 0, ARGRED_VALUES ? Elements::order().worst : Word(0)};
  }

  // Indices must rise from one call to the next, here and in add_pack.
  static ARGRED_FN State add(State best, Bits bits, uint32_t index) {
    const State next = {Elements::key(bits), index,
                        ARGRED_VALUES ? Elements::widen(bits) : Word(0)};
    return choose(next.key > best.key, next, best);
  }

  static ARGRED_FN Scan start_scan() { return {0, 0, {{0, 0, 0, 0}}}; }

  static ARGRED_FN Scan add_pack(Scan best, Pack pack, uint32_t index) {
    const Scan next = {Elements::best_key(pack), index, pack};
    if (next.key > best.key) best = next;
    return best;
  }

  static ARGRED_FN State finish_scan(Scan scan) {
    State best = identity();
    ARGRED_UNROLL
    for (int position = 0; position < ARGRED_PACK_LENGTH; position++) {
      best = add(best, argred_element(scan.pack, position), scan.index + position);
    }
    return choose(scan.key > 0, best, identity());
  }

  static ARGRED_FN State merge(State a, State b) {
    return choose(b.key > a.key || (b.key == a.key && b.index < a.index), b, a);
  }

  static ARGRED_FN State shuffle_xor(State mine, uint32_t mask) {
    mine.key = argred_shuffle_xor(mine.key, mask);
    mine.index = argred_shuffle_xor(mine.index, mask);
    if (ARGRED_VALUES) mine.bits = argred_shuffle_xor(mine.bits, mask);
    return mine;
  }

  // Every lane gets the merge of all 32.
  static ARGRED_FN State simd_merge(State mine) {
    State best = mine;
    best.key = argred_simd_max(mine.key);
    best.index = argred_simd_first(mine.key, best.key, mine.index);
    const bool winner = mine.key == best.key && mine.index == best.index;
    if (ARGRED_VALUES) best.bits = argred_simd_max(winner ? mine.bits : Word(0));
    return best;
  }

  template <typename Count>
  static ARGRED_FN void store(State best, Count output, ARGRED_DEVICE uint32_t* indices) {
    indices[output] = best.index;
  }

  template <typename Count, typename Value>
  static ARGRED_FN void store(State best, Count output, ARGRED_DEVICE uint32_t* indices,
                              ARGRED_DEVICE Value* values) {
    indices[output] = best.index;
    ((ARGRED_DEVICE Bits*)values)[argred_index(output)] = Elements::narrow(best.bits);
  }

  static ARGRED_FN State choose(bool first, State a, State b) {
    return {first ? a.key : b.key, first ? a.index : b.index, first ? a.bits : b.bits};
  }
};
