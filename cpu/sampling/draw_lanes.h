// Draws the tokens of draw_row.h for a group of short rows, with one row in each lane.
#pragma once

#include "draw.h"
#include "weights.h"

namespace argred {
namespace {

struct LaneSeeds {
  Vector<uint32_t> low, high;
};

template <typename Word>
void draw_lanes(RowGroup<Word>& group) {
  constexpr int kRows = RowGroup<Word>::kRows;
  Number<Word> best[kRows];
  float drops[RowGroup<Word>::kMaxLength][kRows];
  for (int row = 0; row < kRows; row += kLanes<Number<Word>>) {
    const auto numbers = [&](int i) {
      return numbers_of<Word>(load<NumberBits<Word>>(group.logits[i] + row), group.exponent);
    };
    auto top = numbers(0);
    for (int i = 1; i < group.length; i++) top = greater_of(top, numbers(i));
    store(best + row, top);
    for (int i = 0; i < group.length; i++) {
      store(drops[i] + row, __builtin_convertvector(numbers(i) - top, NumberDrops<Word>));
    }
  }

  for (int first = 0; first < kRows; first += kLanes<float>) {
    const LaneSeeds seeds = {load<Vector<uint32_t>>(group.seeds[0] + first),
                             load<Vector<uint32_t>>(group.seeds[1] + first)};
    const auto scales = load<Floats>(group.scales + first);
    Floats lead = Floats{} + std::numeric_limits<float>::lowest();
    Vector<uint32_t> tokens = {}, token = {};
    Integers unsettled = {};
    Digits digits;
    for (int i = 0; i < group.length; i++, token += 1) {
      const auto some = load<Floats>(drops[i] + first);
      const Floats scores = some * scales + noise_of(argred_hash(seeds, token));
      // A drop is NaN somewhere in every row whose best is not finite.
      unsettled |= (scores == lead) | (some != some);
      tokens = scores > lead ? token : tokens;
      lead = greater_of(scores, lead);
      if (group.with_logprobs) digits.add(some * float(M_LOG2E));
    }
    for (int lane = 0, row = first; lane < kLanes<float>; lane++, row++) {
      group.unsettled[row] = unsettled[lane];
      group.drawn[row].token = tokens[lane];
      if (!group.with_logprobs) continue;
      const Logits<Word> level = {group.logits[tokens[lane]], kRows, nullptr, group.exponent};
      group.drawn[row].logprob = logprob_of(logit_at(level, row) - best[row],
                                            from_digits(digits.uppers[lane], digits.lowers[lane]));
    }
  }
}

}  // namespace
}  // namespace argred
