// The operator behind argmax and its relatives: the best element and its lowest index.
//
// ARGRED_BITS and ARGRED_WORD are unsigned types for an element and for its key. ARGRED_ORDER holds
// the arguments of argred_order. ARGRED_VALUES says whether the element itself is wanted.

#include "layout.h"
#include "order.h"
#include "simdgroup.h"

struct ArgredOp {
  typedef ARGRED_BITS Bits;
  typedef ARGRED_WORD Word;
  typedef ArgredPack<Bits, 16 / sizeof(Bits)> Pack;

  struct alignas(16) State {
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

  static ARGRED_FN ArgredOrder<Word> order() { return argred_order<Word>(ARGRED_ORDER); }
  static ARGRED_FN int padding() { return 8 * int(sizeof(Word) - sizeof(Bits)); }
  static ARGRED_FN Word widen(Bits bits) { return Word(bits) << padding(); }

  // If nothing beats key zero then every element has it, and the first one is the answer.
  static ARGRED_FN State identity() { return {0, 0, ARGRED_VALUES ? order().worst : Word(0)}; }

  // Indices must rise from one call to the next, here and in add_pack.
  static ARGRED_FN State add(State best, Bits bits, uint32_t index) {
    const State next = {argred_key(order(), widen(bits)), index,
                        ARGRED_VALUES ? widen(bits) : Word(0)};
    return choose(next.key > best.key, next, best);
  }

  static ARGRED_FN Scan start_scan() { return {0, 0, {{0, 0, 0, 0}}}; }

  static ARGRED_FN Scan add_pack(Scan best, Pack pack, uint32_t index) {
    Word top = 0;
    ARGRED_UNROLL
    for (int position = 0; position < int(16 / sizeof(Bits)); position++) {
      const Word rank = argred_rank(order(), widen(argred_element(pack, position)));
      top = rank > top ? rank : top;
    }
    const Scan next = {argred_key_of_rank(order(), top), index, pack};
    if (next.key > best.key) best = next;
    return best;
  }

  static ARGRED_FN State finish_scan(Scan scan) {
    State best = identity();
    ARGRED_UNROLL
    for (int position = 0; position < int(16 / sizeof(Bits)); position++) {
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
    best.index = argred_simd_min(mine.key == best.key ? mine.index : ~0u);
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
    ((ARGRED_DEVICE Bits*)values)[output] = Bits(best.bits >> padding());
  }

  static ARGRED_FN State choose(bool first, State a, State b) {
    return {first ? a.key : b.key, first ? a.index : b.index, first ? a.bits : b.bits};
  }
};
