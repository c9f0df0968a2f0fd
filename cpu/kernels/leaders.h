// The best element so far in each lane of a vector.
#pragma once

#include "vector.h"

namespace argred {
namespace {

// A copy that the compiler may keep in registers. No dtype is a float of one byte, and saying so
// spares a shift that x86 does not have.
template <typename Word>
ARGRED_FN ArgredOrder<Word> local_order(ArgredOrder<Word> order) {
  if (sizeof(Word) == 1) order.is_float = 0;
  return order;
}

// If nothing beats key zero then every element has it, and position zero is the answer.
template <typename Word>
struct Leaders {
  Vector<Word> keys = {};
  Vector<Word> positions = {};

  // New positions must come in rising order. Adding one a second time changes nothing.
  ARGRED_FN void add(ArgredOrder<Word> order, Vector<Word> bits, Vector<Word> position) {
    const Vector<Word> raised = greater_of(keys, argred_key(order, bits));
    positions = raised == keys ? positions : position;
    keys = raised;
  }
};

}  // namespace
}  // namespace argred
