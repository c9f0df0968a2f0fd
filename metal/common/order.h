// The one order: each element maps to an unsigned key, and the greater key wins.
//
// Only integer instructions touch an element, because Apple GPUs flush subnormals in float
// compares. An element narrower than its Word sits in the Word's top bits.
#pragma once

enum ArgredKind { ARGRED_UNSIGNED, ARGRED_SIGNED, ARGRED_FLOAT };

template <typename Word>
struct ArgredOrder {
  Word magnitude;  // the element's bits, less a float's sign
  Word is_float;   // all ones if the top bit negates the magnitude
  Word reverse;    // all ones if the smallest value wins
  Word bias;       // is added, with wrap-around, so that the worst element ranks zero
  Word floor;      // skipped NaNs all share this key
  Word ceiling;    // winning NaNs all share this key
  Word worst;      // the element with key zero, where NaN is not skipped
};

// The order of elements `width` bits wide. Only floats have `exponent` bits.
template <typename Word>
ARGRED_FN ArgredOrder<Word> argred_order(ArgredKind kind, int width, int exponent, bool largest,
                                         bool skip_nan) {
  const int word_width = 8 * int(sizeof(Word));
  const Word ones = Word(~Word(0));
  const Word top = Word(Word(1) << (word_width - 1));
  const Word unit = Word(Word(1) << (word_width - width));
  const Word element = Word(Word(0) - unit);

  ArgredOrder<Word> order = {element, 0, largest ? Word(0) : ones, 0, 0, ones, 0};
  if (kind != ARGRED_FLOAT) {
    order.worst = Word((kind == ARGRED_SIGNED ? top : Word(0)) ^ (order.reverse & element));
    order.bias = order.worst;
    return order;
  }

  // Ranks wrap around. Numbers run from -infinity to +infinity, and NaNs take all other ranks.
  const Word infinity = Word(top - (top >> exponent));
  const Word span = Word(infinity + infinity);
  order.magnitude = Word(element ^ top);
  order.is_float = ones;
  order.worst = largest ? Word(top | infinity) : infinity;
  if (skip_nan) {
    order.bias = Word(element - infinity);
    order.floor = Word(element - span - unit);
  } else {
    order.bias = infinity;
    order.ceiling = Word(span + unit);
  }
  return order;
}

// Ranks are keys, except that they still tell one NaN from another. The key of the greatest rank is
// the greatest key, so a loop may compare ranks. `Words` is a Word or a vector of them.
template <typename Word, typename Words>
ARGRED_FN Words argred_rank(ArgredOrder<Word> order, Words bits) {
  const Words sign = Words(Word(0) - (bits >> (8 * sizeof(Word) - 1)));
  const Words negate = Words((sign & order.is_float) ^ order.reverse);
  return Words(((bits & order.magnitude) ^ negate) - negate + order.bias);
}

template <typename Word, typename Words>
ARGRED_FN Words argred_key_of_rank(ArgredOrder<Word> order, Words rank) {
  const Words raised = rank < order.floor ? order.floor : rank;
  return raised > order.ceiling ? order.ceiling : raised;
}

// The least rank whose key is at least `key`.
template <typename Word>
ARGRED_FN Word argred_least_rank(ArgredOrder<Word> order, Word key) {
  return key > order.floor ? key : Word(0);
}

template <typename Word, typename Words>
ARGRED_FN Words argred_key(ArgredOrder<Word> order, Words bits) {
  return argred_key_of_rank(order, argred_rank(order, bits));
}
