#include "reduce.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "../runtime/plan.h"
#include "../runtime/scratch.h"
#include "../runtime/threads.h"

namespace argred {
namespace {

// Narrow rows that follow without a gap are read several at a time, as rows of up to this width.
constexpr int64_t kWideRowBytes = 512;

// That must leave this many rows, to repay merging the copies of each line.
constexpr int64_t kMinWideRows = 4;

// Merges `count` sets of `lines` totals pairwise into the first.
template <typename Word>
void collapse(const ReduceKernels<Word>& kernels, std::byte* sets, int64_t count, int64_t lines) {
  while (count > 1) {
    const int64_t pairs = count / 2;
    count -= pairs;
    kernels.merge(sets, sets + count * lines * kernels.total_bytes, pairs * lines);
  }
}

// Merges sets of totals pairwise as they arrive, so that rounding error grows with the logarithm of
// their number. It is a stack with one set for each bit of that number.
template <typename Word>
class Cascade {
 public:
  Cascade(const ReduceKernels<Word>& kernels, int64_t most_lines)
      : kernels_(kernels), set_bytes_((most_lines + kFullVector) * kernels.total_bytes) {}

  // Where the next set goes.
  std::byte* next() {
    const size_t depth = std::popcount(count_);
    if (depth == sets_.size()) sets_.emplace_back(set_bytes_);
    return sets_[depth].at(0);
  }

  void push(int64_t lines) {
    const int depth = std::popcount(count_++) + 1;
    shrink(depth, std::popcount(count_), lines);
  }

  // The merge of all the sets, valid until the next one is written.
  std::byte* drain(int64_t lines) {
    shrink(std::popcount(std::exchange(count_, 0)), 1, lines);
    return sets_[0].at(0);
  }

 private:
  void shrink(int from, int to, int64_t lines) {
    for (int top = from - 1; top >= to; top--) {
      kernels_.merge(sets_[top - 1].at(0), sets_[top].at(0), lines);
    }
  }

  const ReduceKernels<Word>& kernels_;
  const int64_t set_bytes_;
  std::vector<Scratch<std::byte>> sets_;
  uint64_t count_ = 0;
};

// Turns panels into the totals of their lines, and owns one thread's memory for that.
template <typename Word>
class PanelReducer {
 public:
  PanelReducer(const ReduceKernels<Word>& kernels, Operation operation, const Plan& plan,
               int64_t lines)
      : kernels_(kernels),
        operation_(operation),
        traversal_(plan.traversal),
        runs_(kernels, std::max<int64_t>(lines, kWideRowBytes / sizeof(Word))) {}

  void reduce(const Panel<Word>& panel, std::byte* totals) {
    switch (traversal_) {
      case Traversal::kShortRows:
        return kernels_.short_rows(operation_, panel, totals);
      case Traversal::kBundles:
        return kernels_.bundles(operation_, panel, totals);
      case Traversal::kColumns:
        return reduce_columns(panel, totals);
      case Traversal::kLongRows:
        const int64_t run = (panel.step == 1 ? kRowRunBytes : kSteppedRunBytes) / sizeof(Word);
        if (panel.length < 2 * run) return kernels_.long_rows(operation_, panel, totals);
        return copy(in_runs(kernels_.long_rows, panel, run), panel.count, totals);
    }
  }

 private:
  void copy(const std::byte* source, int64_t lines, std::byte* target) const {
    std::copy_n(source, lines * kernels_.total_bytes, target);
  }

  std::byte* in_runs(typename ReduceKernels<Word>::Kernel kernel, const Panel<Word>& panel,
                     int64_t run) {
    Panel<Word> part = panel;
    for (int64_t done = 0; done < panel.length; done += part.length) {
      part.data = panel.at(0, done);
      part.length = panel.length - done < 2 * run ? panel.length - done : run;
      kernel(operation_, part, runs_.next());
      runs_.push(panel.count);
    }
    return runs_.drain(panel.count);
  }

  void reduce_columns(const Panel<Word>& panel, std::byte* totals) {
    const bool gapless = panel.pitch == 1 && panel.step == panel.count;
    const int64_t fitting = kWideRowBytes / sizeof(Word) / panel.count;
    const int64_t copies = std::bit_floor(uint64_t(std::min(fitting, panel.length / kMinWideRows)));
    if (!gapless || copies < 2) {
      if (panel.length < 2 * kColumnRun) return kernels_.columns(operation_, panel, totals);
      return copy(in_runs(kernels_.columns, panel, kColumnRun), panel.count, totals);
    }
    Panel<Word> wide = panel, rest = panel;
    wide.count = wide.step = copies * panel.count;
    wide.length = panel.length / copies;
    std::byte* const sets = in_runs(kernels_.columns, wide, kColumnRun);
    collapse(kernels_, sets, copies, panel.count);
    rest.length = panel.length % copies;
    rest.data = panel.at(0, panel.length - rest.length);
    kernels_.columns(operation_, rest, totals);
    kernels_.merge(totals, sets, panel.count);
  }

  const ReduceKernels<Word>& kernels_;
  const Operation operation_;
  const Traversal traversal_;
  Cascade<Word> runs_;
};

// A group is the chunks that have the same outputs. Where groups are too few for the threads, each
// is cut into shares, whose totals wait until all are done and then merge in a fixed order.
template <typename Word>
class Reducer {
 public:
  Reducer(const Engine& engine, Operation operation, const Layout& layout, ReduceResults results)
      : kernels_(engine.kernels<Word>().reduce_kernels(operation)),
        operation_(operation),
        layout_(layout),
        results_(results),
        plan_(layout, sizeof(Word), engine.budget),
        group_chunks_(plan_.group_by_outputs()),
        groups_(plan_.chunks / group_chunks_),
        shares_(std::min(ceil_div(plan_.wanted_chunks(), groups_), group_chunks_)),
        most_lines_(std::max(plan_.chunk(0).count, plan_.chunk(plan_.chunks - 1).count) *
                    plan_.width),
        waiting_(shares_ > 1 ? groups_ * shares_ * most_lines_ * kernels_.total_bytes : 0) {
    for (Axis axis : layout.axes) length_ *= axis.reduced() ? axis.size : 1;
  }

  void run(const Word* data) const {
    parallel_for(groups_ * shares_, plan_.threads,
                 [&](int64_t begin, int64_t end) { reduce_shares(data, begin, end); });
    for (int64_t group = 0; shares_ > 1 && group < groups_; group++) {
      const Chunk chunk = plan_.chunk(group * group_chunks_);
      collapse(kernels_, waiting_for(group), shares_, outputs_of(chunk));
      write(chunk, waiting_for(group));
    }
  }

 private:
  int64_t outputs_of(Chunk chunk) const {
    return plan_.across.reduced() ? 1 : chunk.count * plan_.width;
  }

  std::byte* waiting_for(int64_t group) const {
    return waiting_.at(group * shares_ * most_lines_ * kernels_.total_bytes);
  }

  void reduce_shares(const Word* data, int64_t begin, int64_t end) const {
    PanelReducer<Word> panels(kernels_, operation_, plan_, most_lines_);
    Cascade<Word> chunks(kernels_, most_lines_);
    for (int64_t task = begin; task < end; task++) {
      const int64_t group = task / shares_, share = task % shares_;
      const int64_t first = task * group_chunks_ / shares_;
      const int64_t stop = (task + 1) * group_chunks_ / shares_;
      Chunk chunk = {};
      for (int64_t number = first; number < stop; number++) {
        chunk = plan_.chunk(number);
        std::byte* const totals = chunks.next();
        panels.reduce(plan_.panel(chunk, data, data + layout_.end), totals);
        if (plan_.across.reduced()) collapse(kernels_, totals, chunk.count, 1);
        chunks.push(outputs_of(chunk));
      }
      const std::byte* const totals = chunks.drain(outputs_of(chunk));
      const int64_t bytes = outputs_of(chunk) * kernels_.total_bytes;
      if (shares_ > 1) {
        std::copy_n(totals, bytes, waiting_for(group) + share * bytes);
      } else {
        write(chunk, totals);
      }
    }
  }

  void write(Chunk chunk, const std::byte* totals) const {
    const int64_t count = outputs_of(chunk), spacing = plan_.across.stride.output / plan_.width;
    visit_word(results_.bytes, [&]<typename Result>(Result) {
      Result* const first = static_cast<Result*>(results_.data) + chunk.origin.output;
      if (spacing <= 1) return kernels_.finish(operation_, totals, count, length_, first);
      Result dense[kMaxLines<Word>];
      kernels_.finish(operation_, totals, count, length_, dense);
      for (int64_t line = 0; line < count; line++) first[line * spacing] = dense[line];
    });
  }

  const ReduceKernels<Word> kernels_;
  const Operation operation_;
  const Layout& layout_;
  const ReduceResults results_;
  Plan plan_;
  const int64_t group_chunks_, groups_, shares_, most_lines_;
  const Scratch<std::byte> waiting_;
  int64_t length_ = 1;
};

}  // namespace

void reduce(const Engine& engine, Operation operation, const Layout& layout, const void* input,
            ReduceResults results) {
  visit_word(operation.bits / 8, [&]<typename Word>(Word) {
    Reducer<Word>(engine, operation, layout, results).run(static_cast<const Word*>(input));
  });
}

void reduce_singles(const Engine& engine, Operation operation, const void* input,
                    ReduceResults results) {
  visit_word(operation.bits / 8, [&]<typename Word>(Word) {
    const auto singles = engine.kernels<Word>().reduce_kernels(operation).singles;
    const int threads =
        engine.budget.threads_for(double(results.count) * (sizeof(Word) + results.bytes));
    const int64_t vectors = results.count / kFullVector;
    parallel_for(vectors, threads, [&](int64_t first, int64_t stop) {
      const int64_t begin = first * kFullVector,
                    end = stop < vectors ? stop * kFullVector : results.count;
      singles(operation, static_cast<const Word*>(input) + begin, end - begin,
              static_cast<std::byte*>(results.data) + begin * results.bytes, results.bytes);
    });
  });
}

void reduce_nothing(const Engine& engine, Operation operation, ReduceResults results) {
  visit_word(operation.bits / 8, [&]<typename Word>(Word) {
    const ReduceKernels<Word> kernels = engine.kernels<Word>().reduce_kernels(operation);
    const Scratch<std::byte> total((1 + kFullVector) * kernels.total_bytes);
    kernels.columns(operation, {nullptr, 1, 1, 0, 1, nullptr}, total.at(0));
    visit_word(results.bytes, [&]<typename Result>(Result identity) {
      kernels.finish(operation, total.at(0), 1, 0, &identity);
      std::fill_n(static_cast<Result*>(results.data), results.count, identity);
    });
  });
}

}  // namespace argred
