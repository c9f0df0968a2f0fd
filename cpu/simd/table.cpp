// The kernels of the instruction set named ARGRED_ISA, for which this file is being compiled.

#include "../argreduce/bundles.h"
#include "../argreduce/columns.h"
#include "../argreduce/long_rows.h"
#include "../argreduce/short_rows.h"
#include "../reduce/traversals.h"
#include "../routing/scores.h"
#include "../runtime/isa.h"
#include "../sampling/draw_lanes.h"
#include "../sampling/draw_row.h"
#include "../topk/admit.h"
#include "../topk/rank.h"
#include "../topk/top_lanes.h"

namespace argred {
namespace {

// No float is one byte wide.
template <typename Word>
constexpr SamplerKernels<Word> kSampler = {draw_row<Word>, draw_lanes<Word>};
template <>
constexpr SamplerKernels<uint8_t> kSampler<uint8_t> = {};

template <typename Word>
constexpr Kernels<Word> kKernels = {
    .search_long_rows = search_long_rows<Word>,
    .search_short_rows = search_short_rows<Word>,
    .search_columns = search_columns<Word>,
    .search_bundles = search_bundles<Word>,
    .reduce_kernels = reduce_kernels<Word>,
    .top_lanes = top_lanes<Word>,
    .admit = admit<Word>,
    .rank = rank<WideKey<Word>>,
    .pack_panel = pack_panel<Word>,
    .sampler = kSampler<Word>,
};

}  // namespace

// constinit, because code that ran at load time could use instructions that the processor lacks.
extern constinit const Isa ARGRED_ISA = {
    ARGRED_ISA_NAME,
    kVectorBytes,
    {kKernels<uint8_t>, kKernels<uint16_t>, kKernels<uint32_t>, kKernels<uint64_t>},
    {widen_floats, score_rows, add_bias, make_keys, weigh},
};

}  // namespace argred
