// What the sampler's kernels read and write. The caller owns all the memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "../runtime/order.h"
#include "../topk/shortlist.h"
// After order.h, which defines ARGRED_FN.
#include "../../metal/common/gumbel.h"

namespace argred {

// A row's settings, all within range. A greedy row has a `top_k` of 1.
struct RowSettings {
  ArgredSeed seed;
  ArgredTempering tempering;
  int64_t top_k;  // at most the row's length, or 0 for all
  float top_p;
  float min_p;
  int64_t min_tokens;  // that min_p must leave, later ties first: at most the row's length
  bool filter_first;   // top_p and min_p weigh the whole row at temperature 1
  bool with_logprob;

  ARGRED_FN bool has_filter() const { return top_k != 0 || top_p != 1 || min_p != 0; }
};

struct Drawn {
  uint32_t token;
  float logprob;
};

// Short rows without filters, which are drawn from together with one in each lane.
template <typename Word>
struct RowGroup {
  static constexpr int kRows = kWidestVectorBytes / sizeof(float);
  static constexpr int kMaxLength = 96;

  int length;
  int exponent;
  bool with_logprobs;
  uint32_t seeds[2][kRows];
  float scales[kRows];
  Word logits[kMaxLength][kRows];

  Drawn drawn[kRows];
  bool unsettled[kRows];  // for a tie of scores or a best logit that is not finite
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

template <typename Word>
struct SamplerKernels {
  Drawn (*draw_row)(const ArgredOrder<Word>&, const Logits<Word>&, const RowSettings&,
                    const DrawMemory<Word>&);
  void (*draw_lanes)(RowGroup<Word>&);
};

}  // namespace argred
