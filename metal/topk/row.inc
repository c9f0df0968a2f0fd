// A fragment of each top-k kernel: what is sought in `row`, where it starts, and where its results
// go. With ARGRED_LENGTHS, only so many of its first elements count.
const auto settings = argred_cast<ArgredTopKSettings>(&carrier_strides[0]);
const uint32_t k = uint32_t(settings->k);
#if ARGRED_LENGTHS
const uint32_t length = min(uint32_t(max(lengths[row], 0)), argred_count<uint32_t>(layout.reduced));
#else
const uint32_t length = argred_count<uint32_t>(layout.reduced);
#endif
const ArgredTopK top = argred_top_k(settings, length);
const auto start = argred_elements<ArgredElements::Bits>(x) + argred_offset(layout.kept, row);
const auto results = argred_results(start, layout.reduced, uint64_t(row) * k, length);
