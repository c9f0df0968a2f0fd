// A fragment of a kernel: a thread's number in its threadgroup, by which each 32 in turn are a
// simdgroup.
const uint32_t me = simdgroup_index_in_threadgroup * ARGRED_SIMD_SIZE + thread_index_in_simdgroup;
