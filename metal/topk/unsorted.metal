// A threadgroup for each row.
#include "results.h"
#include "unsorted.h"

#include "group_row.inc"

#include "row.inc"

#include "../sort/histogram.inc"

ARGRED_SHARED uint16_t chosen[ARGRED_THREADS * ARGRED_ITEMS];

if (length > 0) {
  const ArgredHeldRow held = {argred_load_keys(start, layout.reduced, length, me, ARGRED_THREADS),
                              length, top.ties_last};
  argred_choose_unsorted(held, top.k, chosen, group);
}
for (uint32_t i = me; i < k; i += ARGRED_THREADS)
  results.store(i, i < top.k ? uint32_t(chosen[i]) : 0u, ARGRED_OUTPUTS);
