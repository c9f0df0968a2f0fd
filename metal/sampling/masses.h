// The sums of mass behind top_p and logprobs. Each adds up terms in fixed point, and the row alone
// decides what those are, so every way to share the work gives the same bits.
#pragma once

#include "filters.h"

// A tile's best element, and one of its statistics.
struct ArgredTileSummary {
  ArgredElements::Bits best;
  float stat;
};

// The mass of a whole row, with a term for each tile. `scale` is that of the statistic.
struct ArgredRowMass {
  ArgredFilters filters;
  float scale;
  uint64_t mass;

  ARGRED_FN void take(ArgredTileSummary summary, uint32_t) ARGRED_THREAD {
    const float drop = filters.drop(argred_number(summary.best));
    mass += filters.fixed(summary.stat * argred_fast_exp2(drop * scale));
  }
};

// The mass of the tokens within top_k, with a term for each.
struct ArgredTopKMass {
  ArgredFilters filters;
  uint64_t mass;

  ARGRED_FN void take(ArgredEntry entry, uint32_t index) ARGRED_THREAD {
    if (!filters.within_top_k(entry.key, index)) return;
    mass += filters.fixed(argred_fast_exp2(filters.exponent(argred_logit(entry.key))));
  }
};

// Whether a logit other than NaN is above a floor, in fewer steps than its key takes. As signed
// integers, bits compare rightly with a floor of 0 or more. With a negative one they do once all
// but their sign are flipped.
struct ArgredAbove {
  uint32_t flip;
  int32_t floor;

  ARGRED_FN bool holds(ArgredElements::Bits bits) const ARGRED_THREAD {
    return int32_t(ArgredElements::widen(bits) ^ flip) > floor;
  }
};

ARGRED_FN ArgredAbove argred_above(ArgredWord key) {
  const uint32_t bits = ArgredElements::widen(ArgredElements::with_key(key));
  const uint32_t flip = int32_t(bits) < 0 ? 0x7fffffffu : 0u;
  return {flip, int32_t(bits ^ flip)};
}

// The mass of the tokens from filters.lowest_key up, with a term for each pack.
struct ArgredMassAbove {
  ArgredFilters filters;
  uint64_t mass;
  float total;  // of all that it took

  ARGRED_FN void take(ArgredRowPack item) ARGRED_THREAD {
    const ArgredDrops drops =
        argred_drops(item, filters.length, filters.best, filters.sampler.gain);
    const ArgredAbove above = argred_above(filters.lowest_key - 1);
    float sum = 0;
    ARGRED_UNROLL
    for (int place = 0; place < ARGRED_PACK_LENGTH; place++) {
      const float weight = argred_fast_exp2(drops.at[place] * filters.sampler.filter_scale);
      if (above.holds(argred_element(item.pack, place))) sum += weight;
      total += weight;
    }
    mass += filters.fixed(sum);
  }
};

// `mass` is the row's at temperature 1.
ARGRED_FN float argred_logprob(ArgredPick pick, ArgredFilters filters, uint64_t mass) {
  return argred_logit(pick.key) - filters.best - argred_log(float(mass) / filters.unit);
}
