// Routes a token in each simdgroup, whose lanes hold ARGRED_ITEMS experts each. Its elements and
// keys are those of float32. ARGRED_LOGITS, ARGRED_BIAS and ARGRED_WEIGHTS are the arrays' formats.
#include "../topk/short_rows.h"
#include "groups.h"
#include "scores.h"

ARGRED_SHARED uint32_t memory[ARGRED_THREADS / ARGRED_SIMD_SIZE * ARGRED_ROW_WORDS];

#include "../topk/team_row.inc"

ARGRED_THREADGROUP uint32_t* words = memory + team.row * ARGRED_ROW_WORDS;
const ArgredRouting routing = argred_cast<ArgredRoutingSettings>(&carrier_strides[0]);
const ArgredTopK top = {routing->k, layout.reduced.sizes[0], routing->ties_last != 0, false, 0};
const uint32_t kind = routing->score, score_format = routing->score_format;
const int64_t start = argred_offset(layout.kept, row), stride = layout.reduced.strides[0];

// No load depends on a branch, so that they all go out together.
float numbers[ARGRED_ITEMS], biases[ARGRED_ITEMS] = {};
ARGRED_UNROLL
for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
  const uint32_t expert = min(i * ARGRED_SIMD_SIZE + team.lane, top.length - 1);
  numbers[i] = argred_read_float(x, start + expert * stride, ARGRED_LOGITS);
#if ARGRED_HAS_BIAS
  biases[i] = argred_read_float(bias, expert * bias_strides[0], ARGRED_BIAS);
#endif
}

ArgredSoftmax softmax = {ARGRED_MINUS_INFINITY, 0};
if (kind == ARGRED_SCORE_SOFTMAX || kind == ARGRED_SCORE_CHOSEN_SOFTMAX) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++)
    softmax.best = argred_greater(softmax.best, numbers[i]);
  softmax.best = argred_simd_max(softmax.best);
}
if (kind == ARGRED_SCORE_SOFTMAX) {
  float mass = 0;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    numbers[i] = argred_mass_of(numbers[i] - softmax.best);
    mass += i * ARGRED_SIMD_SIZE + team.lane < top.length ? numbers[i] : 0.0f;
  }
  softmax.inverse_mass = 1 / argred_simd_sum(mass);
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) numbers[i] *= softmax.inverse_mass;
} else if (kind == ARGRED_SCORE_SIGMOID) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++)
    numbers[i] = argred_score(numbers[i], softmax, ARGRED_SCORE_SIGMOID);
}

if (score_format != ARGRED_FLOAT32) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++)
    numbers[i] = argred_rounded(numbers[i], ARGRED_WEIGHTS);
}
ArgredItems items;
ARGRED_UNROLL
for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
  const uint32_t expert = i * ARGRED_SIMD_SIZE + team.lane;
  float choice = ARGRED_HAS_BIAS ? numbers[i] + biases[i] : numbers[i];
  if (ARGRED_HAS_BIAS) choice = argred_rounded_as_weights(choice, routing->choice_format);
  items.entries[i] = argred_item(argred_key_of(choice, true), expert, expert < top.length, top);
}

if (routing->groups > 1) {
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    words[argred_expert_word(i * ARGRED_SIMD_SIZE + team.lane)] = items.entries[i].key;
  }
  argred_keep_groups(words, team.lane, routing);
  const bool to_zero = routing->drops_to_zero != 0;
  ARGRED_UNROLL
  for (uint32_t i = 0; i < ARGRED_ITEMS; i++) {
    const uint32_t expert = i * ARGRED_SIMD_SIZE + team.lane;
    const bool dropped = words[min(expert, top.length - 1) * routing->group_inverse >> 20] == 0;
    const ArgredEntry zero =
        argred_item(argred_key_of(0.0f, true), expert, to_zero && expert < top.length, top);
    items.entries[i] = argred_choose(dropped, zero, items.entries[i]);
  }
  argred_barrier();
}

// The chosen scores wait in `words` for their sum.
ArgredTaken taken = {argred_thread_sort(items), 0};
const uint64_t output = uint64_t(row) * top.k;
ARGRED_NO_UNROLL
for (uint32_t first = 0; first < top.k; first += ARGRED_SIMD_SIZE) {
  taken = argred_take_best(taken.items, min(ARGRED_SIMD_SIZE, top.k - first), top,
                           argred_team(ARGRED_SIMD_SIZE, me));
  if (first + team.lane >= top.k) continue;
  const uint32_t place = argred_mirror(first + team.lane, top.k, routing->worst_first == 0);
  const float logit = argred_read_float(x, start + taken.index * stride, ARGRED_LOGITS);
  const float score = argred_rounded_as_weights(argred_score(logit, softmax, kind), score_format);
  words[place] = argred_bits_of_float(
      kind == ARGRED_SCORE_CHOSEN_SOFTMAX ? argred_mass_of(logit - softmax.best) : score);
  if (exists) experts[output + place] = taken.index;
}
argred_barrier();
if (!exists || team.lane >= top.k) return;
const float denominator = routing->normalize != 0 ? argred_denominator(words, routing) : 1.0f;
for (uint32_t place = team.lane; place < top.k; place += ARGRED_SIMD_SIZE) {
  const float weight = argred_weight(argred_float_from_bits(words[place]), denominator, routing);
  argred_write_float(weights, output + place, weight, ARGRED_WEIGHTS);
}
