// The run-time numbers of a draw. Python fills in the fields by name.
#pragma once

struct ArgredSamplingSettings {
  // Each of these is as in common/row_setting.h.
  int64_t temperature;
  int64_t top_k;
  int64_t top_p;
  int64_t min_p;

  int64_t min_tokens;
  int64_t filter_first;
  int64_t shared_key;  // whether all rows have the same key
  int64_t rows_a_key;  // rows in turn that get different noise from one key
};
