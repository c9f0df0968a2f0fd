// A fragment of a kernel: the shared memory of histogram.h, which Metal lets only a kernel declare.
ARGRED_SHARED ArgredCounter bins[ARGRED_BINS + ARGRED_COUNTERS];
ARGRED_SHARED ArgredWord words[2 * ARGRED_SIMDGROUPS];
ARGRED_SHARED uint32_t counts[ARGRED_SIMDGROUPS + 3];

#include "../common/thread_index.inc"
const ArgredGroup group = {bins, words, counts, me / ARGRED_SIMD_SIZE, me % ARGRED_SIMD_SIZE, me};
