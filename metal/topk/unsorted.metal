// A threadgroup for each row.
#include "results.h"
#include "unsorted.h"

#include "group_row.inc"

#include "row.inc"

#include "../sort/histogram.inc"

ARGRED_SHARED uint16_t chosen[ARGRED_THREADS * ARGRED_ITEMS];

if (length > 0)
  argred_choose_unsorted(argred_hold_row(start, layout.reduced, top, me), top.k, chosen, group);
for (uint32_t i = me; i < k; i += ARGRED_THREADS)
  results.store(i, i < top.k ? uint32_t(chosen[i]) : 0u, ARGRED_OUTPUTS);
