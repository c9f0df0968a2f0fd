// The part of check.cpp that compares the sampler with filters applied to a sorted row.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "sampling/sample.h"

namespace argred {

// In float64 and base e.
inline Drawn plain_draw(const std::vector<double>& row, const Sampling& sampling, ArgredSeed seed) {
  const double temperature = *sampling.settings[0], top_p = *sampling.settings[2];
  const size_t top_k = size_t(*sampling.settings[1]);
  std::vector<uint32_t> ranked(row.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), [&](uint32_t token) { return row[token]; });
  const double best = row[ranked[0]];
  if (top_k > 0 && top_k < ranked.size()) ranked.resize(top_k);

  const auto weight = [&](uint32_t token) { return std::exp((row[token] - best) / temperature); };
  double total = 0, before = 0, above = 0, last = best, lead = -1, plain_total = 0;
  for (uint32_t token : ranked) total += weight(token);
  uint32_t winner = 0;
  for (uint32_t token : ranked) {
    if (row[token] < last) above = before;
    if (above >= top_p * total || weight(token) < *sampling.settings[3]) break;
    last = row[token];
    before += weight(token);
    const double odds = weight(token) / -std::log1p(-(argred_hash(seed, token) + 0.5) * 0x1p-32);
    if (odds > lead) lead = odds, winner = token;
  }
  for (double logit : row) plain_total += std::exp(logit - best);
  return {winner, float(row[winner] - best - std::log(plain_total))};
}

// `Word` holds the top bits of a `Number`. Each buffer ends where its view does.
template <typename Number, typename Word>
int count_sampling_failures(int exponent, std::mt19937_64& generator) {
  using Bits = std::conditional_t<sizeof(Number) == 8, uint64_t, uint32_t>;
  constexpr int kShift = 8 * (sizeof(Bits) - sizeof(Word)), kRows = 19, kTrials = 100;
  const auto pick = [&]<typename T>(std::initializer_list<T> choices) {
    return choices.begin()[generator() % choices.size()];
  };
  int failures = 0;
  for (int trial = 0; trial < kTrials; trial++) {
    const int length = pick({1, 2, 7, 16, 63, 130, 1024, 1025, 5003});
    const int64_t step = pick({1, 1, -1, 3, 0}), pitch = (length - 1) * std::abs(step) + 1;
    const int levels = pick({3, 100000});
    std::vector<Word> bits(kRows * pitch);
    for (Word& word : bits) {
      word = Word(std::bit_cast<Bits>(Number(generator() % levels) * 9 / levels - 5) >> kShift);
    }
    const Word* data = bits.data() + (step < 0 ? pitch - 1 : 0);
    const uint32_t key[] = {uint32_t(generator()), uint32_t(generator())};
    const std::vector<Operand> operands = {
        {data, make_layout(std::array{kRows, length}, std::array{pitch, step}, std::array{1})},
        {key, make_layout(std::array{2}, std::array{int64_t(1)}, std::array{0})}};
    const Sampling sampling = {{pick({0.5, 1.0, 8.0}), pick({0, 0, 1, 5, 50, 900}),
                                pick({0.13, 0.87, 1.0}), pick({0.0, 0.0, 0.07})},
                               kRows,
                               false,
                               1};

    std::vector<Drawn> expected;
    for (int row = 0; row < kRows; row++) {
      std::vector<double> logits(length);
      for (int i = 0; i < length; i++) {
        logits[i] = std::bit_cast<Number>(Bits(data[row * pitch + i * step]) << kShift);
      }
      expected.push_back(plain_draw(logits, sampling, argred_seed(key[0], key[1], row)));
    }
    const Ordering ordering = {ARGRED_FLOAT, 8 * sizeof(Word), exponent, true, false};
    for (const Isa* isa : supported_isas()) {
      for (Budget budget : {Budget{1}, Budget{3, 64}}) {
        uint32_t tokens[kRows];
        float logprobs[kRows];
        sample({isa, budget}, ordering, sampling, operands, tokens, logprobs);
        for (int row = 0; row < kRows; row++) {
          const auto [token, logprob] = expected[row];
          if (tokens[row] == token && std::abs(logprobs[row] - logprob) < 1e-5) continue;
          failures++;
          std::printf("wrong: sample, %s, %d threads, %d bits, trial %d\n", isa->name,
                      budget.threads, ordering.bits, trial);
        }
      }
    }
  }
  return failures;
}

}  // namespace argred
