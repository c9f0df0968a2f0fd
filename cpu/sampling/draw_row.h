// Draws one row's token: the allowed one with the best noisy logit.
#pragma once

#include <algorithm>
#include <cmath>

#include "../topk/admit.h"
#include "../topk/cutoff.h"
#include "../topk/rank.h"
#include "draw.h"
#include "weights.h"

namespace argred {
namespace {

// Up to this length, a plain loop finds a row's best sooner than a shortlist does.
constexpr int64_t kShortRow = 32;

// The best `k` of a row, in no fixed order. Of equal logits, the earlier entry wins.
template <typename Word>
Logits<Word> best_few(const ArgredOrder<Word>& order, const Logits<Word>& row, int64_t k,
                      bool ties_last, const Workspace<Word>& workspace,
                      const ListMemory<Word>& memory) {
  Shortlist<WideKey<Word>> list = {memory.entries, k, shortlist_capacity(k, row.length)};
  admit<Word>(order, {row.data, row.length, 0, ties_last}, workspace, list);
  // One vector is ranked without a branch, which is faster than bisecting it.
  if (list.count <= kLanes<WideKey<Word>>) {
    const auto ranked = rank(list, true, workspace.spare);
    store(list.entries.keys, load<Vector<WideKey<Word>>>(ranked.keys));
    store(list.entries.indices, load<Vector<uint32_t>>(ranked.indices));
  } else {
    shorten(list, k);
  }
  const uint32_t* const indices = list.entries.indices;
  for (int64_t i = 0; i < k; i++) memory.logits[i] = load<Word>(row.data + indices[i]);
  return {memory.logits, k, memory.logits + k + kMaskElements, row.exponent, indices};
}

// The token that argmax gives.
template <typename Word>
ARGRED_FN uint32_t first_best(const ArgredOrder<Word>& order, const Logits<Word>& few) {
  Word lead = 0;
  uint32_t position = 0;
  for (uint32_t i = 0; i < few.length; i++) {
    const Word key = argred_key(order, load<Word>(few.data + i));
    // Arithmetic, because a branch here would often be mispredicted.
    position ^= (position ^ i) & -uint32_t(key > lead);
    lead = std::max(lead, key);
  }
  return few.indices ? few.indices[position] : position;
}

// `listed` is what top-k leaves. `best_logit` is finite, and some token with it is allowed.
template <typename Word>
uint32_t allowed_winner(const ArgredOrder<Word>& order, const Logits<Word>& row,
                        const Logits<Word>& listed, Number<Word> best_logit,
                        const RowSettings& draw, const DrawMemory<Word>& memory) {
  const auto [gain, scale] = draw.tempering;
  const Scoring scoring = {draw.seed, scale, draw.filter_first ? float(M_LOG2E) / gain : scale};
  const float least = draw.min_p > 0 ? std::log2(draw.min_p) : -INFINITY;
  Logits<Word> spared = {};
  if (draw.min_tokens > 1) {
    spared = best_few(order, row, draw.min_tokens, true, memory.workspace, memory.min_tokens);
  }
  const Logits<Word>& weighed = draw.filter_first ? row : listed;

  // A winner outside the nucleus rules out every logit up to its own. The next is a fresh draw from
  // the rest, so the rounds grow with the logarithm of how far the nucleus is.
  Window<Word> window = {.best = best_logit, .gain = gain};
  double total = 0;
  while (true) {
    auto winner = best_scored(listed, window, {least, INFINITY}, scoring, {});
    if (spared.length) winner = best_scored(spared, window, {-INFINITY, least}, scoring, winner);
    if (draw.top_p == 1 || winner.logit == window.best) return winner.token;
    if (total == 0) total = mass_of(weighed, window, scoring.filter_scale);
    window.floor = winner.logit;
    // Top-k leaves every logit that is greater than one it leaves.
    if (mass_of(listed, window, scoring.filter_scale) < draw.top_p * total) return winner.token;
  }
}

template <typename Word>
Drawn draw_row(const ArgredOrder<Word>& order, const Logits<Word>& row, const RowSettings& draw,
               const DrawMemory<Word>& memory) {
  const bool lists = draw.top_k > 1 || row.length > kShortRow;
  const int64_t k = std::max<int64_t>(draw.top_k, 1);
  const auto few = lists ? best_few(order, row, k, false, memory.workspace, memory.top_k) : row;
  const uint32_t best = first_best(order, few);
  const Number<Word> best_logit = logit_at(row, best);
  if (!std::isfinite(best_logit)) return {best, NAN};

  const Logits<Word>& listed = draw.top_k ? few : row;
  const uint32_t token =
      draw.top_k == 1 ? best : allowed_winner(order, row, listed, best_logit, draw, memory);
  if (!draw.with_logprob) return {token, NAN};
  const double mass = mass_of(row, {best_logit}, float(M_LOG2E));
  return {token, logprob_of(logit_at(row, token) - best_logit, mass)};
}

}  // namespace
}  // namespace argred
