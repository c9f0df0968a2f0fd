#include "arg_reduce.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "../runtime/plan.h"
#include "../runtime/threads.h"

namespace argred {
namespace {

template <typename Word>
SearchKernel<Word> search_for(const Kernels<Word>& kernels, Traversal traversal) {
  if (traversal == Traversal::kLongRows) return kernels.search_long_rows;
  if (traversal == Traversal::kShortRows) return kernels.search_short_rows;
  return traversal == Traversal::kColumns ? kernels.search_columns : kernels.search_bundles;
}

// Turns the winners of chunks into outputs. Any thread may add any chunk, in any order.
template <typename Word>
class Outputs {
 public:
  Outputs(const Plan& plan, int64_t count, uint32_t* indices, Word* values)
      : plan_(plan),
        spacing_(plan.across.stride.output / plan.width),
        indices_(indices),
        values_(values),
        keys_(plan.merges ? count : 0) {
    if (plan.merges) std::fill_n(indices, count, UINT32_MAX);
  }

  void add(Place origin, const Panel<Word>& panel, const Winners<Word>& winners) {
    if (!plan_.merges) {
      write(origin, panel, winners);
    } else if (plan_.across.reduced()) {
      const int64_t line = best_line(origin, panel.count, winners);
      merge(origin, panel, winners, line, line + 1);
    } else {
      merge(origin, panel, winners, 0, panel.count * panel.width);
    }
  }

 private:
  // A prime, so that chunks a power of two apart take different locks.
  static constexpr int kLocks = 17;

  uint32_t index_of(Place origin, int64_t line, const Winners<Word>& winners) const {
    return uint32_t(origin.index + line * plan_.across.stride.index +
                    winners.positions[line] * plan_.along.stride.index);
  }

  static Word value_of(const Panel<Word>& panel, int64_t line, const Winners<Word>& winners) {
    if (panel.width == 1) return load<Word>(panel.at(line, winners.positions[line]));
    const uint32_t bundle = uint32_t(line) / uint32_t(panel.width);
    return load<Word>(panel.at(bundle, winners.positions[line]) + (line - bundle * panel.width));
  }

  void write(Place origin, const Panel<Word> panel, const Winners<Word>& winners) {
    const int64_t spacing = spacing_, lines = panel.count * panel.width;
    uint32_t* const indices = indices_ + origin.output;
    if (spacing == 1 && plan_.along.stride.index == 1) {
      std::copy_n(winners.positions, lines, indices);
    } else {
      for (int64_t line = 0; line < lines; line++) {
        indices[line * spacing] = index_of(origin, line, winners);
      }
    }
    if (!values_) return;
    Word* const values = values_ + origin.output;
    for (int64_t line = 0; line < lines; line++) {
      values[line * spacing] = value_of(panel, line, winners);
    }
  }

  int64_t best_line(Place origin, int64_t count, const Winners<Word>& winners) const {
    int64_t best = 0;
    Word key = 0;
    uint32_t index = UINT32_MAX;
    for (int64_t line = 0; line < count; line++) {
      if (winners.keys[line] < key) continue;
      const uint32_t rival = index_of(origin, line, winners);
      if (winners.keys[line] > key || rival < index) {
        best = line;
        key = winners.keys[line];
        index = rival;
      }
    }
    return best;
  }

  void merge(Place origin, const Panel<Word> panel, const Winners<Word>& winners, int64_t begin,
             int64_t end) {
    const std::lock_guard lock(locks_[origin.output % kLocks]);
    for (int64_t line = begin; line < end; line++) {
      const int64_t output = origin.output + line * spacing_;
      const Word key = winners.keys[line];
      if (key < keys_[output]) continue;
      const uint32_t index = index_of(origin, line, winners);
      if (key == keys_[output] && index > indices_[output]) continue;
      keys_[output] = key;
      indices_[output] = index;
      if (values_) values_[output] = value_of(panel, line, winners);
    }
  }

  const Plan& plan_;
  const int64_t spacing_;  // from one line's output to the next
  uint32_t* const indices_;
  Word* const values_;
  std::vector<Word> keys_;
  SpinLock locks_[kLocks];
};

template <typename Word>
void arg_reduce_words(const Engine& engine, ArgredOrder<Word> order, const Layout& layout,
                      const void* input, uint32_t* indices, void* values) {
  const Word* const data = static_cast<const Word*>(input);
  const Plan plan(layout, sizeof(Word), engine.budget);
  const SearchKernel<Word> search = search_for(engine.kernels<Word>(), plan.traversal);
  Outputs<Word> outputs(plan, layout.outputs, indices, static_cast<Word*>(values));

  parallel_for(plan.chunks, plan.threads, [&](int64_t begin, int64_t end) {
    Winners<Word> winners;
    for (int64_t number = begin; number < end; number++) {
      const Chunk chunk = plan.chunk(number);
      const Panel<Word> panel = plan.panel(chunk, data, data + layout.end);
      search(order, panel, winners);
      outputs.add(chunk.origin, panel, winners);
    }
  });
}

}  // namespace

void arg_reduce(const Engine& engine, Ordering ordering, Layout layout, const void* input,
                uint32_t* indices, void* values) {
  // Along a broadcast axis every element ties with the first.
  std::erase_if(layout.axes, [](Axis axis) { return axis.reduced() && axis.stride.input == 0; });
  ordering.visit(
      [&](auto order) { arg_reduce_words(engine, order, layout, input, indices, values); });
}

}  // namespace argred
