// Draws one row's token: the allowed one with the best noisy logit.
#pragma once

#include <algorithm>
#include <cmath>

#include "../draw.h"
#include "admit.h"
#include "cutoff.h"
#include "weights.h"

namespace argred {
namespace {

// The best `k` of a row, unsorted. Of equal logits, the earlier entry wins.
template <typename Word>
Logits<Word> best_few(const ArgredOrder<Word>& order, Logits<Word> row, int64_t k, bool ties_last,
                      const Workspace<Word>& workspace, ListMemory<Word> memory) {
  Shortlist<WideKey<Word>> list = {memory.entries, k, shortlist_capacity(k, row.length)};
  admit<Word>(order, {row.data, row.length, 0, ties_last}, workspace, list);
  shorten(list, k);
  const uint32_t* const indices = list.entries.indices;
  for (int64_t i = 0; i < k; i++) memory.logits[i] = load<Word>(row.data + indices[i]);
  return {memory.logits, k, row.exponent, indices};
}

// `listed` is what top-k leaves, and `best` the row's argmax, whose logit is finite.
template <typename Word>
uint32_t allowed_winner(const ArgredOrder<Word>& order, Logits<Word> row, Logits<Word> listed,
                        uint32_t best, const Draw& draw, const DrawMemory<Word>& memory) {
  // A finite, positive scale keeps the best logit's score at 0 and that of -inf at -inf.
  const float scale = float(M_LOG2E) / std::clamp(draw.temperature, 1e-37f, 1e37f);
  const Scoring scoring = {draw.seed, scale, draw.filter_first ? float(M_LOG2E) : scale};
  const float least = draw.min_p > 0 ? std::log2(draw.min_p) : -INFINITY;
  Logits<Word> spared = {};
  if (draw.min_tokens > 1) {
    spared = best_few(order, row, draw.min_tokens, true, memory.workspace, memory.min_tokens);
  }
  const Logits<Word> weighed = draw.filter_first ? row : listed;
  const Contender<Word> always_allowed = {noise_of(argred_hash(draw.seed, best)),
                                          logit_at(row, best), best};

  // A winner outside the nucleus rules out every logit up to its own. The next is a fresh draw from
  // the rest, so the rounds grow with the logarithm of how far the nucleus is.
  Window<Word> window = {always_allowed.logit};
  double total = 0;
  while (true) {
    auto winner = best_scored(listed, window, {least, INFINITY}, scoring, always_allowed);
    winner = best_scored(spared, window, {-INFINITY, least}, scoring, winner);
    if (draw.top_p == 1 || winner.logit == window.best) return winner.token;
    if (total == 0) total = mass_of(weighed, window, scoring.filter_scale);
    window.floor = winner.logit;
    // Top-k leaves every logit that is greater than one it leaves.
    if (mass_of(listed, window, scoring.filter_scale) < draw.top_p * total) return winner.token;
  }
}

template <typename Word>
Drawn draw_row(const ArgredOrder<Word>& order, Logits<Word> row, const Draw& draw,
               const DrawMemory<Word>& memory) {
  const int64_t k = std::max<int64_t>(draw.top_k, 1);
  const Logits<Word> few = best_few(order, row, k, false, memory.workspace, memory.top_k);
  const auto* const keys = memory.top_k.entries.keys;
  const uint32_t best = few.indices[std::max_element(keys, keys + k) - keys];
  const Number<Word> best_logit = logit_at(row, best);
  if (!std::isfinite(best_logit)) return {best, NAN};

  uint32_t token = best;
  if (draw.top_k != 1)
    token = allowed_winner(order, row, draw.top_k ? few : row, best, draw, memory);
  if (!draw.with_logprob) return {token, NAN};
  const double mass = mass_of(row, {best_logit}, float(M_LOG2E));
  return {token, float((logit_at(row, token) - best_logit) - std::log(mass))};
}

// No float is one byte wide.
template <typename Word>
constexpr auto kDrawRow = draw_row<Word>;
template <>
constexpr auto kDrawRow<uint8_t> = nullptr;

}  // namespace
}  // namespace argred
