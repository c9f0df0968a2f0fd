// What the sampler's kernel reads and writes for one row. The caller owns all the memory.
#pragma once

#include <cstdint>

#include "order.h"
#include "shortlist.h"
// After order.h, which defines ARGRED_FN.
#include "../metal/gumbel.h"

namespace argred {

// A row's settings, all within range. A greedy row has a `top_k` of 1.
struct Draw {
  ArgredSeed seed;
  float temperature;
  int64_t top_k;  // less than the row's length, or 0
  float top_p;
  float min_p;
  int64_t min_tokens;  // that min_p must leave, later ties first: at most the row's length
  bool filter_first;   // top_p and min_p weigh the whole row at temperature 1
  bool with_logprob;
};

struct Drawn {
  uint32_t token;
  float logprob;
};

// Neighbouring logits.
template <typename Word>
struct Logits {
  const Word* data;
  int64_t length;
  const Word* end;                    // a load may run past the logits, but not past this
  int exponent;                       // in bits, which tells float16 from bfloat16
  const uint32_t* indices = nullptr;  // their tokens, unless they are a whole row
};

// Room for the best few of a row: a shortlist, and the logits of its entries.
template <typename Word>
struct ListMemory {
  Entries<WideKey<Word>> entries;
  Word* logits;  // with kMaskElements to spare
};

template <typename Word>
struct DrawMemory {
  Workspace<Word> workspace;
  ListMemory<Word> top_k, min_tokens;
};

}  // namespace argred
