// The run-time numbers of penalize.metal. Python fills in the fields by name.
#pragma once

struct ArgredPenaltySettings {
  // Each of these is as in common/row_setting.h.
  int64_t repetition;
  int64_t presence;
  int64_t frequency;
  int64_t repetition_window;
  int64_t presence_window;
  int64_t frequency_window;

  int64_t places;  // in a row of the history
};

// A threadgroup takes this many neighbouring tokens of one row.
#define ARGRED_PENALTY_TOKENS 1024u
