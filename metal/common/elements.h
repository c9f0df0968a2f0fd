// The input's elements and their keys, for the dtype and order that a kernel is compiled for.
//
// ARGRED_BITS and ARGRED_WORD are unsigned types for an element and for its key. ARGRED_KIND,
// ARGRED_WIDTH, ARGRED_EXPONENT, ARGRED_LARGEST and ARGRED_SKIP_NAN are the arguments of
// argred_order.
#pragma once

#include "order.h"
#include "packs.h"

#define ARGRED_PACK_BYTES 16
#define ARGRED_PACK_LENGTH int(ARGRED_PACK_BYTES / sizeof(ARGRED_BITS))

struct ArgredElements {
  typedef ARGRED_BITS Bits;
  typedef ARGRED_WORD Word;
  typedef ArgredPack<Bits, ARGRED_PACK_LENGTH> Pack;

  static ARGRED_FN ArgredOrder<Word> order() {
    return argred_order<Word>(ARGRED_KIND, ARGRED_WIDTH, ARGRED_EXPONENT, ARGRED_LARGEST,
                              ARGRED_SKIP_NAN);
  }

  static ARGRED_FN int padding() { return 8 * int(sizeof(Word) - sizeof(Bits)); }
  static ARGRED_FN Word widen(Bits bits) { return Word(bits) << padding(); }
  static ARGRED_FN Bits narrow(Word word) { return Bits(word >> padding()); }
  static ARGRED_FN Word key(Bits bits) { return argred_key(order(), widen(bits)); }

  // Some element that has `key`: argred_rank, run backwards.
  static ARGRED_FN Bits with_key(Word key) {
    const Word rise = key - order().bias;
    if (ARGRED_KIND != ARGRED_FLOAT) return narrow(ARGRED_LARGEST ? rise : Word(0) - rise);
    if (ARGRED_SKIP_NAN ? key <= order().floor : key == order().ceiling) {
      return narrow(order().magnitude);  // a quiet NaN
    }
    const Word sign = ~(~Word(0) >> 1), number = ARGRED_LARGEST ? rise : Word(0) - rise;
    return narrow((number & sign) != 0 ? sign | (Word(0) - number) : number);
  }

  static ARGRED_FN Word best_key(Pack pack) {
    const bool by_pairs = ARGRED_HAS_BEST_PAIR && ARGRED_KIND == ARGRED_FLOAT && sizeof(Bits) == 2;
    if (by_pairs) {
      pack.words[0] = best_pair(best_pair(pack.words[0], pack.words[1]),
                                best_pair(pack.words[2], pack.words[3]));
    }
    Word top = 0;
    ARGRED_UNROLL
    for (int position = 0; position < (by_pairs ? 2 : ARGRED_PACK_LENGTH); position++) {
      const Word rank = argred_rank(order(), widen(argred_element(pack, position)));
      top = rank > top ? rank : top;
    }
    return argred_key_of_rank(order(), top);
  }

  // One bit for each element of `pack` whose key is at least `key`.
  static ARGRED_FN uint32_t reaching(Pack pack, Word key) {
    if (sizeof(Bits) < 4 && best_key(pack) < key) return 0;
    uint32_t places = 0;
    ARGRED_UNROLL
    for (int position = 0; position < ARGRED_PACK_LENGTH; position++) {
      const Word rank = argred_rank(order(), widen(argred_element(pack, position)));
      if (rank >= argred_least_rank(order(), key)) places |= 1u << position;
    }
    return places;
  }

  static ARGRED_FN uint32_t best_pair(uint32_t a, uint32_t b) {
    return argred_best_pair(a, b, ARGRED_EXPONENT == 8, ARGRED_LARGEST, ARGRED_SKIP_NAN);
  }
};
