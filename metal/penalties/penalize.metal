// Copies logits, with the penalties applied. A threadgroup reads its row's whole history, and
// counts how often each penalty's window holds each of its own tokens.
#include "../common/halves.h"
#include "../common/layout.h"
#include "../common/row_setting.h"
#include "../common/teams.h"
#include "settings.h"

ARGRED_SHARED ArgredCounter seen[3 * ARGRED_PENALTY_TOKENS];

const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const auto settings = argred_cast<ArgredPenaltySettings>(&carrier_strides[0]);
const uint32_t length = argred_count<uint32_t>(layout.reduced);
const uint32_t groups_a_row = (length - 1) / ARGRED_PENALTY_TOKENS + 1;
const uint32_t group =
    argred_group_number<uint32_t>(threadgroup_position_in_grid, threadgroups_per_grid.x);
const uint32_t row = group / groups_a_row, first = group % groups_a_row * ARGRED_PENALTY_TOKENS;
if (row >= argred_count<uint32_t>(layout.kept)) return;

const uint32_t me = thread_position_in_threadgroup.x, places = uint32_t(settings->places);
for (uint32_t i = me; i < 3 * ARGRED_PENALTY_TOKENS; i += ARGRED_THREADS) {
  argred_counter_write(seen + i, 0);
}
argred_barrier();

// Less 1, a window of 0 or below wraps around to one that holds every place.
const uint32_t oldest[3] = {argred_setting(settings->repetition_window, repetition_window, row) - 1,
                            argred_setting(settings->presence_window, presence_window, row) - 1,
                            argred_setting(settings->frequency_window, frequency_window, row) - 1};
for (uint32_t place = me; place < places; place += ARGRED_THREADS) {
  const uint32_t token = argred_cast<uint32_t>(history)[uint64_t(row) * places + place] - first;
  if (token >= ARGRED_PENALTY_TOKENS) continue;
  ARGRED_UNROLL
  for (uint32_t kind = 0; kind < 3; kind++) {
    if (places - 1 - place <= oldest[kind]) argred_counter_add(seen + (3 * token + kind), 1);
  }
}
argred_barrier();

const float factor = argred_float_from_bits(argred_setting(settings->repetition, repetition, row));
const float once = argred_float_from_bits(argred_setting(settings->presence, presence, row));
const float each = argred_float_from_bits(argred_setting(settings->frequency, frequency, row));
const auto start = argred_cast<ARGRED_BITS>(x) + argred_offset(layout.kept, row);
for (uint32_t token = me; token < min(ARGRED_PENALTY_TOKENS, length - first);
     token += ARGRED_THREADS) {
  const int64_t offset = argred_offset(layout.reduced, first + token);
  const uint64_t output = uint64_t(row) * length + first + token;
  const bool repeated = argred_counter_read(seen + 3 * token) != 0;
  const bool present = argred_counter_read(seen + (3 * token + 1)) != 0;
  const uint32_t count = argred_counter_read(seen + (3 * token + 2));
  if (!repeated && !present && count == 0) {  // its bits stay, a NaN's too
    ((ARGRED_DEVICE ARGRED_BITS*)penalized)[output] = start[offset];
    continue;
  }
  float logit = argred_read_float(start, offset, ARGRED_FORMAT);
  if (repeated) logit = logit < 0 ? logit * factor : logit / factor;
  if (present) logit -= once;
  if (count != 0) logit -= float(count) * each;
  argred_write_float(penalized, output, logit, ARGRED_FORMAT);
}
