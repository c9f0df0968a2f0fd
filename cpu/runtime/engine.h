// What every op is told: where to run, and how to read its elements.
#pragma once

#include <cstdint>

#include "isa.h"
#include "threads.h"

namespace argred {

// Calls `use` with the Word of this size.
template <typename Use>
void visit_word(int bytes, Use use) {
  if (bytes == 1) return use(uint8_t());
  if (bytes == 2) return use(uint16_t());
  if (bytes == 4) return use(uint32_t());
  use(uint64_t());
}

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
  int bits;
  int exponent;
  bool largest;
  bool skip_nan;

  bool operator==(const Ordering&) const = default;

  // Calls `use` with this order over the Word of the dtype's size.
  template <typename Use>
  void visit(Use use) const {
    visit_word(bits / 8, [&]<typename Word>(Word) { use(over<Word>()); });
  }

  template <typename Word>
  ArgredOrder<Word> over() const {
    return argred_order<Word>(kind, bits, exponent, largest, skip_nan);
  }
};

}  // namespace argred
