// Compares the kernels with a plain loop on random views, for processors that are only emulated
// and so cannot run the Python suite. Each buffer ends where its view does, for the sanitizers.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "arg_reduce.h"

namespace argred {
namespace {

constexpr int kViewsPerDtype = 500;
constexpr int64_t kMaxElements = 100000;

std::mt19937_64 generator;

template <typename T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[generator() % choices.size()];
}

struct View {
  std::vector<int> shape, reduced;
  std::vector<int64_t> strides;
  int64_t first = 0, span = 1, size = 1;
};

View random_view() {
  View view;
  const int ndim = one_of({1, 2, 2, 3, 3, 4});
  view.shape.resize(ndim);
  view.strides.resize(ndim);
  const int turn = generator() % 2 ? 0 : generator() % ndim;
  for (int i = 0; i < ndim; i++) {
    const int axis = ndim - 1 - (i + turn) % ndim;
    int size = one_of({1, 2, 3, 7, 8, 16, 21, 33, 64, 100, 255, 257, 1100, 9000, 70000});
    if (view.size * size > kMaxElements) size = 3;
    const int64_t stride = (view.span + one_of({0, 0, 0, i})) * one_of({1, 1, 1, 1, 2, 3, -1, 0});
    view.shape[axis] = size;
    view.strides[axis] = stride;
    view.size *= size;
    view.span += (size - 1) * std::abs(stride);
    if (stride < 0) view.first -= (size - 1) * stride;
    if (generator() % 2) view.reduced.push_back(i);
  }
  return view;
}

// Half the buffers are one value with a few others, so that ties and rare winners are common.
template <typename Word>
std::vector<Word> random_bits(int64_t count) {
  const bool sparse = generator() % 2;
  const Word top = Word(1) << (8 * sizeof(Word) - 1);
  const auto awkward = [&] { return one_of<Word>({0, 1, top, Word(top - 1), Word(generator())}); };
  std::vector<Word> bits(count, awkward());
  for (Word& word : bits) {
    if (!sparse || generator() % 64 == 0) word = sparse ? awkward() : Word(generator());
  }
  return bits;
}

struct Bfloat16 {
  uint16_t bits;

  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
};

template <typename Number>
bool beats(Number a, Number b, Ordering ordering) {
  const bool a_is_nan = std::isnan(double(a));
  if (a_is_nan != std::isnan(double(b))) return a_is_nan != ordering.skip_nan;
  return ordering.largest ? a > b : a < b;
}

// The first best of each output. Row-major order visits an output's elements by rising index.
template <typename Number, typename Word>
void plain_search(const View& view, Ordering ordering, const Word* data,
                  std::vector<uint32_t>& indices, std::vector<Word>& values) {
  for (int64_t element = 0; element < view.size; element++) {
    int64_t offset = 0, output = 0, index = 0, inner = view.size;
    for (int axis = 0; axis < int(view.shape.size()); axis++) {
      inner /= view.shape[axis];
      const int64_t coordinate = element / inner % view.shape[axis];
      int64_t& counter = std::ranges::count(view.reduced, axis) ? index : output;
      counter = counter * view.shape[axis] + coordinate;
      offset += coordinate * view.strides[axis];
    }
    const Word bits = data[offset];
    if (index == 0 ||
        beats(std::bit_cast<Number>(bits), std::bit_cast<Number>(values[output]), ordering)) {
      indices[output] = uint32_t(index);
      values[output] = bits;
    }
  }
}

template <typename Number, typename Word>
int count_failures(ArgredKind kind, int exponent = 0) {
  int failures = 0;
  for (int trial = 0; trial < kViewsPerDtype; trial++) {
    const View view = random_view();
    const std::vector<Word> bits = random_bits<Word>(view.span);
    const Word* data = bits.data() + view.first;
    const Ordering ordering = {kind, 8 * sizeof(Word), exponent, trial % 2 == 0, trial % 4 < 2};
    const Layout layout = make_layout(view.shape, view.strides, view.reduced);
    std::vector<uint32_t> expected_indices(layout.outputs);
    std::vector<Word> expected_values(layout.outputs);
    plain_search<Number>(view, ordering, data, expected_indices, expected_values);

    for (const Isa* isa : supported_isas()) {
      for (Budget budget : {Budget{1}, Budget{3, 64}}) {
        std::vector<uint32_t> indices(layout.outputs);
        std::vector<Word> values(layout.outputs);
        arg_reduce({isa, budget}, ordering, layout, data, indices.data(), values.data());
        if (indices == expected_indices && values == expected_values) continue;
        failures++;
        std::printf("wrong: %s, %d threads, kind %d, %d bits, view %d\n", isa->name, budget.threads,
                    kind, ordering.width, trial);
      }
    }
  }
  return failures;
}

}  // namespace
}  // namespace argred

int main() {
  using namespace argred;
  int failures = count_failures<uint8_t, uint8_t>(ARGRED_UNSIGNED);
  failures += count_failures<int8_t, uint8_t>(ARGRED_SIGNED);
  failures += count_failures<int16_t, uint16_t>(ARGRED_SIGNED);
  failures += count_failures<uint32_t, uint32_t>(ARGRED_UNSIGNED);
  failures += count_failures<int64_t, uint64_t>(ARGRED_SIGNED);
  failures += count_failures<Bfloat16, uint16_t>(ARGRED_FLOAT, 8);
  failures += count_failures<float, uint32_t>(ARGRED_FLOAT, 8);
  failures += count_failures<double, uint64_t>(ARGRED_FLOAT, 11);
  for (const Isa* isa : supported_isas()) std::printf("%s ", isa->name);
  std::printf("checked on %d views of each dtype: %d wrong\n", kViewsPerDtype, failures);
  return failures != 0;
}
