// The kernels, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

#include "../reduce/operation.h"
#include "../routing/router.h"
#include "../sampling/draw.h"
#include "../topk/shortlist.h"
#include "order.h"
#include "panel.h"

namespace argred {

// The best key of each line of a panel, and the first position that has it. Kernels write whole
// vectors, so entries past the last line mean nothing.
template <typename Word>
struct Winners {
  static constexpr int kRoom = kMaxLines<Word> + kWidestVectorBytes / sizeof(Word);

  alignas(kWidestVectorBytes) Word keys[kRoom];
  alignas(kWidestVectorBytes) uint32_t positions[kRoom];
};

template <typename Word>
using SearchKernel = void (*)(const ArgredOrder<Word>&, const Panel<Word>&, Winners<Word>&);

template <typename Word>
struct Kernels {
  using Key = WideKey<Word>;

  // One for each Traversal of plan.h.
  SearchKernel<Word> search_long_rows;
  SearchKernel<Word> search_short_rows;
  SearchKernel<Word> search_columns;
  SearchKernel<Word> search_bundles;

  ReduceKernels<Word> (*reduce_kernels)(const Operation&);

  // Top-k.
  void (*top_lanes)(const ArgredOrder<Word>&, const Panel<Word>&, int64_t k, bool ties_last,
                    const uint32_t* lengths, Rankings);
  void (*admit)(const ArgredOrder<Word>&, const Piece<Word>&, const Workspace<Word>&,
                Shortlist<Key>&);
  Entries<Key> (*rank)(Shortlist<Key>&, bool sorted, Entries<Key> spare);
  void (*pack_panel)(const Panel<Word>&, Word* target, int64_t pitch);

  SamplerKernels<Word> sampler;
};

struct Isa {
  const char* name;
  int vector_bytes;
  std::tuple<Kernels<uint8_t>, Kernels<uint16_t>, Kernels<uint32_t>, Kernels<uint64_t>> kernels;
  RouterKernels router;
};

// The instruction sets that this processor runs, widest first.
std::vector<const Isa*> supported_isas();

// Throws std::invalid_argument unless `name` is among them.
const Isa& find_isa(std::string_view name);

}  // namespace argred
