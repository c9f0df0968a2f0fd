// What every op is told: where to run, and how to read its elements.
#pragma once

#include <cstdint>

#include "isa.h"
#include "threads.h"

namespace argred {

struct Engine {
  const Isa* isa;
  Budget budget;

  template <typename Word>
  const Kernels<Word>& kernels() const {
    return std::get<Kernels<Word>>(isa->kernels);
  }
};

// A dtype, and which of its elements is best.
struct Ordering {
  ArgredKind kind;
  int width;
  int exponent;
  bool largest;
  bool skip_nan;

  bool operator==(const Ordering&) const = default;

  // Calls `use` with this order over the Word of the dtype's width.
  template <typename Use>
  void visit(Use use) const {
    if (width == 8) return use(over<uint8_t>());
    if (width == 16) return use(over<uint16_t>());
    if (width == 32) return use(over<uint32_t>());
    use(over<uint64_t>());
  }

  template <typename Word>
  ArgredOrder<Word> over() const {
    return argred_order<Word>(kind, width, exponent, largest, skip_nan);
  }
};

}  // namespace argred
