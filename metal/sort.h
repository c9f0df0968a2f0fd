// A merge sort of up to ARGRED_ITEMS entries a thread in threadgroup memory. An entry's new place
// is its place in its own run plus the number of better entries in the other, whatever the values
// are.

#include "entries.h"

#define ARGRED_FIRST_RUN 32u

// One step of a binary search for how many of the `count` sorted entries from `run` beat `entry`.
template <typename Entries>
ARGRED_FN uint32_t argred_probe(Entries run, uint32_t count, ArgredEntry entry, uint32_t found,
                                uint32_t step) {
  return found + step <= count && argred_better(run[found + step - 1], entry) ? found + step
                                                                              : found;
}

// The run that merges with the one holding `place`, where runs have a power of two of entries.
struct ArgredSibling {
  uint32_t start;
  uint32_t count;
};

ARGRED_FN ArgredSibling argred_sibling(uint32_t place, uint32_t run, uint32_t total) {
  const uint32_t start = min((place ^ run) & ~(run - 1), total);
  return {start, min(run, total - start)};
}

ARGRED_FN uint32_t argred_merged_place(uint32_t place, uint32_t run, uint32_t better) {
  return (place & ~run) + better;
}

// The whole threadgroup must call this together, with a barrier behind the last write of an entry.
template <int THREADS, int ITEMS>
ARGRED_FN void argred_sort(ARGRED_THREADGROUP ArgredEntry* entries, uint32_t count, uint32_t me) {
  ARGRED_NO_UNROLL
  for (uint32_t run = ARGRED_FIRST_RUN / 2; run < max(count, ARGRED_FIRST_RUN); run *= 2) {
    ArgredEntry mine[ITEMS];
    uint32_t places[ITEMS];
    ARGRED_UNROLL
    for (uint32_t item = 0; item < ITEMS; item++) {
      const uint32_t place = item * THREADS + me;
      if (place >= count) break;
      mine[item] = entries[place];
      uint32_t better = 0;
      if (run < ARGRED_FIRST_RUN) {
        // Counting sorts the first runs with one barrier, where merging would take five.
        const uint32_t start = place & ~(ARGRED_FIRST_RUN - 1);
        for (uint32_t other = start; other < min(start + ARGRED_FIRST_RUN, count); other++) {
          better += argred_better(entries[other], mine[item]) ? 1u : 0u;
        }
        places[item] = start + better;
      } else {
        const ArgredSibling sibling = argred_sibling(place, run, count);
        ARGRED_NO_UNROLL
        for (uint32_t step = run; step > 0; step /= 2) {
          better = argred_probe(entries + sibling.start, sibling.count, mine[item], better, step);
        }
        places[item] = argred_merged_place(place, run, better);
      }
    }
    argred_barrier();
    ARGRED_UNROLL
    for (uint32_t item = 0; item < ITEMS; item++) {
      if (item * THREADS + me < count) entries[places[item]] = mine[item];
    }
    argred_barrier();
  }
}
