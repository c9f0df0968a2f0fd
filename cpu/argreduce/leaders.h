// The best element so far in each lane of a vector.
#pragma once

#include "../runtime/isa.h"
#include "../simd/vector.h"

namespace argred {
namespace {

// A copy that the compiler may keep in registers. No dtype is a float of one byte, and saying so
// spares a shift that x86 does not have.
template <typename Word>
ARGRED_FN ArgredOrder<Word> local_order(ArgredOrder<Word> order) {
  if (sizeof(Word) == 1) order.is_float = 0;
  return order;
}

// argred_key, with its limits as vectors. GCC then finds the min and max instructions.
template <typename Word>
ARGRED_FN Vector<Word> keys_of(ArgredOrder<Word> order, Vector<Word> bits) {
  ArgredOrder<Vector<Word>> limits = {};
  limits.floor += order.floor;
  limits.ceiling += order.ceiling;
  return argred_key_of_rank(limits, argred_rank(order, bits));
}

// How many positions a Word tells apart, up to the limit of an index.
template <typename Word>
constexpr int64_t kCountable = int64_t(1) << (sizeof(Word) < 4 ? 8 * sizeof(Word) : 32);

// If nothing beats key zero then every element has it, and position zero is the answer.
template <typename Word>
struct Leaders {
  Vector<Word> keys = {};
  Vector<Word> positions = {};

  // New positions must come in rising order. Adding one a second time changes nothing.
  ARGRED_FN void add(ArgredOrder<Word> order, Vector<Word> bits, Vector<Word> position) {
    const Vector<Word> raised = greater_of(keys, keys_of(order, bits));
    positions = raised == keys ? positions : position;
    keys = raised;
  }

  // Makes `Count` lanes, from `lane` on, the winners of the lines from `line` on.
  template <int Count = kLanes<Word>>
  ARGRED_FN void save(int lane, Winners<Word>& winners, int64_t line) const {
    Word narrow[kLanes<Word>];
    store(narrow, keys);
    std::memcpy(winners.keys + line, narrow + lane, Count * sizeof(Word));
    store(narrow, positions);
    for (int i = 0; i < Count; i++) winners.positions[line + i] = uint32_t(narrow[lane + i]);
  }
};

}  // namespace
}  // namespace argred
