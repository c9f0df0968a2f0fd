// A part of a body: the shared memory of bins.h, which Metal lets only a kernel declare.
ARGRED_SHARED ArgredCounter bins[ARGRED_BINS + ARGRED_COUNTERS];
ARGRED_SHARED ArgredWord words[2 * ARGRED_SIMDGROUPS];
ARGRED_SHARED uint32_t counts[ARGRED_SIMDGROUPS + 3];

const uint32_t me = simdgroup_index_in_threadgroup * ARGRED_SIMD_SIZE + thread_index_in_simdgroup;
const ArgredGroup group = {bins, words, counts, me / ARGRED_SIMD_SIZE, me % ARGRED_SIMD_SIZE, me};
