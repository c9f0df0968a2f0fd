// The run-time numbers of a reduction's launch. Python fills in the fields by name.
#pragma once

// A launch allots this much to a partial state, and twice as much to that of a 64-bit argmax.
#define ARGRED_STATE_BYTES 16

struct ArgredReduceSettings {
  int64_t divisor;       // of a mean
  int64_t row_lanes;     // threads that share an output, if the strides choose rows
  int64_t column_lanes;  // and if they choose columns
};
