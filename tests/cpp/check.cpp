// Compares every kernel with plain sorts and loops on random views. It needs no Python, so it runs
// under emulation and ThreadSanitizer. Each buffer ends where its view does, for AddressSanitizer.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "argreduce/arg_reduce.h"
#include "check_reduce.h"
#include "check_sample.h"
#include "topk/topk.h"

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

// The elements of each output. Row-major order visits them by rising index.
template <typename Word>
std::vector<std::vector<Word>> rows_of(const View& view, const Word* data, int64_t outputs) {
  std::vector<std::vector<Word>> rows(outputs);
  for (int64_t element = 0; element < view.size; element++) {
    int64_t offset = 0, output = 0, inner = view.size;
    for (int axis = 0; axis < int(view.shape.size()); axis++) {
      inner /= view.shape[axis];
      const int64_t coordinate = element / inner % view.shape[axis];
      if (!std::ranges::count(view.reduced, axis)) output = output * view.shape[axis] + coordinate;
      offset += coordinate * view.strides[axis];
    }
    rows[output].push_back(data[offset]);
  }
  return rows;
}

template <typename Word>
struct Result {
  explicit Result(int64_t size) : indices(size), values(size) {}

  bool operator==(const Result&) const = default;

  std::vector<uint32_t> indices;
  std::vector<Word> values;
};

template <typename Number, typename Word>
Result<Word> plain_top_k(const std::vector<std::vector<Word>>& rows, Ordering ordering,
                         Selection selection) {
  const int64_t k = selection.k, step = selection.rank_step;
  Result<Word> result(rows.size() * k);
  std::vector<uint32_t> ranked(rows[0].size());
  for (int64_t row = 0; row < int64_t(rows.size()); row++) {
    const auto number = [&](uint32_t index) { return std::bit_cast<Number>(rows[row][index]); };
    std::iota(ranked.begin(), ranked.end(), 0);
    const int64_t length = selection.lengths ? selection.lengths[row] : int64_t(ranked.size());
    std::partial_sort(ranked.begin(), ranked.begin() + std::min(k, length), ranked.begin() + length,
                      [&](uint32_t a, uint32_t b) {
                        if (beats(number(a), number(b), ordering)) return true;
                        return !beats(number(b), number(a), ordering) &&
                               (selection.ties_last ? a > b : a < b);
                      });
    for (int64_t place = 0; place < k; place++) {
      const int64_t output = (row / step * k + place) * step + row % step;
      result.indices[output] = ranked[place];
      result.values[output] =
          place < length ? rows[row][ranked[place]] : ordering.over<Word>().worst;
    }
  }
  return result;
}

Selection random_selection(const View& view, int64_t length) {
  const int64_t any = 1 + generator() % length;
  const int64_t k = one_of<int64_t>({1, 2, 5, 16, 17, 50, 300, 2048, any, length});
  int64_t step = 1;
  for (int axis = view.reduced.empty() ? 0 : view.reduced[0]; axis < int(view.shape.size());
       axis++) {
    if (!std::ranges::count(view.reduced, axis)) step *= view.shape[axis];
  }
  return {std::min(k, length), step, generator() % 2 == 0};
}

template <typename Number, typename Word>
int count_failures(ArgredKind kind, int exponent = 0) {
  int failures = 0;
  for (int trial = 0; trial < kViewsPerDtype; trial++) {
    const View view = random_view();
    std::vector<Word> bits = random_bits<Word>(view.span);
    const Word* data = bits.data() + view.first;
    const Layout layout = make_layout(view.shape, view.strides, view.reduced);
    const auto rows = rows_of(view, data, layout.outputs);

    const auto check = [&](const char* op, Ordering ordering, Selection selection, auto run) {
      const Result<Word> expected = plain_top_k<Number>(rows, ordering, selection);
      for (const Isa* isa : supported_isas()) {
        for (Budget budget : {Budget{1}, Budget{3, 64}}) {
          Result<Word> result(expected.indices.size());
          run(Engine{isa, budget}, result.indices.data(), result.values.data());
          if (result == expected) continue;
          failures++;
          std::printf("wrong: %s, %s, %d threads, kind %d, %d bits, view %d\n", op, isa->name,
                      budget.threads, kind, ordering.bits, trial);
        }
      }
    };
    Ordering ordering = {kind, 8 * sizeof(Word), exponent, trial % 2 == 0, trial % 4 < 2};
    check("arg_reduce", ordering, {1, 1, false},
          [&](Engine engine, uint32_t* indices, Word* values) {
            arg_reduce(engine, ordering, layout, data, indices, values);
          });
    const int64_t length = view.size / layout.outputs;
    Selection selection = random_selection(view, length);
    std::vector<int32_t> lengths(layout.outputs);
    for (int32_t& each : lengths) each = int32_t(generator() % (length + 1));
    if (trial % 3 == 0 && view.reduced.size() == 1) selection.lengths = lengths.data();
    check("top_k", ordering, selection, [&](Engine engine, uint32_t* indices, Word* values) {
      top_k(engine, ordering, make_layout(view.shape, view.strides, view.reduced, selection.k),
            selection, data, indices, values);
    });

    Operation operation = {ReduceOp(trial % 9), kind, ordering.bits, exponent};
    if (kind == ARGRED_FLOAT) {
      // The plain loops have no model of a long product's rounding.
      if (operation.op == ReduceOp::kProd) operation.op = ReduceOp::kSum;
      using enum ReduceOp;
      if (operation.op == kSum || operation.op == kMean || operation.op == kLogSumExp)
        tame(bits, exponent);
    }
    failures +=
        count_reduce_failures<Number>(operation, layout, data, rows_of(view, data, layout.outputs));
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
  failures += count_sampling_failures<float, uint16_t>(8, generator);
  failures += count_sampling_failures<float, uint32_t>(8, generator);
  failures += count_sampling_failures<double, uint64_t>(11, generator);
  for (const Isa* isa : supported_isas()) std::printf("%s ", isa->name);
  std::printf("checked on %d views of each dtype: %d wrong\n", kViewsPerDtype, failures);
  return failures != 0;
}
