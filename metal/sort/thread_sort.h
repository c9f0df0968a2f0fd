// ARGRED_ITEMS entries in one thread's registers. Every position is a constant, or they would
// spill.
#pragma once

#include "entries.h"

struct ArgredItems {
  ArgredEntry entries[ARGRED_ITEMS];
};

// Batcher's odd-even merge network, for up to 32 entries. The best comes first.
ARGRED_FN ArgredItems argred_thread_sort(ArgredItems items) {
  ARGRED_UNROLL
  for (int level = 0; level < (ARGRED_ITEMS > 16 ? 5 : 4); level++) {
    ARGRED_UNROLL
    for (int round = 0; round < (ARGRED_ITEMS > 16 ? 5 : 4); round++) {
      ARGRED_UNROLL
      for (int i = 0; i < ARGRED_ITEMS; i++) {
        const int gap = (1 << level) >> round;
        const bool paired = gap > 0 && (1 << level) < ARGRED_ITEMS && i + gap < ARGRED_ITEMS;
        const bool same_block = i >> (level + 1) == (i + gap) >> (level + 1);
        if (paired && same_block && ((i & gap) == 0) == (round == 0)) {
          const int j = (i + gap) % ARGRED_ITEMS;
          const ArgredEntry a = items.entries[i], b = items.entries[j];
          items.entries[i] = argred_choose(argred_better(b, a), b, a);
          items.entries[j] = argred_choose(argred_better(b, a), a, b);
        }
      }
    }
  }
  return items;
}
