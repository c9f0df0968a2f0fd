// The kernels, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

#include "order.h"
#include "panel.h"

namespace argred {

// The best key of each line of a panel, and the first position that has it. Kernels write whole
// vectors, so entries past the panel's count mean nothing.
template <typename Word>
struct Winners {
  alignas(kWidestVectorBytes) Word keys[kMaxLines<Word>];
  alignas(kWidestVectorBytes) uint32_t positions[kMaxLines<Word>];
};

template <typename Word>
using Search = void (*)(const ArgredOrder<Word>&, const Panel<Word>&, Winners<Word>&);

// One entry for each Traversal of plan.h.
template <typename Word>
struct Kernels {
  Search<Word> search_long_rows;
  Search<Word> search_short_rows;
  Search<Word> search_columns;
};

struct Isa {
  const char* name;
  std::tuple<Kernels<uint8_t>, Kernels<uint16_t>, Kernels<uint32_t>, Kernels<uint64_t>> kernels;
};

// The instruction sets that this processor runs, widest first.
std::vector<const Isa*> supported_isas();

// Throws std::invalid_argument unless `name` is among them.
const Isa& find_isa(std::string_view name);

}  // namespace argred
