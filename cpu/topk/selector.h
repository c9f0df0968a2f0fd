// Runs the shortlist kernels on strips of rows, and owns one thread's memory for that.
#pragma once

#include <algorithm>
#include <vector>

#include "../runtime/scratch.h"
#include "plan.h"

namespace argred {

template <typename Word>
class Selector {
 public:
  using Key = WideKey<Word>;

  Selector(const Kernels<Word>& kernels, ArgredOrder<Word> order, const TopKPlan& plan, int64_t k,
           bool ties_last, bool sorted)
      : kernels_(kernels),
        order_(order),
        plan_(plan),
        k_(k),
        ties_last_(ties_last),
        sorted_(sorted),
        capacity_(shortlist_capacity(k, ceil_div(plan.length, plan.parts))),
        // An odd number of cache lines, so that the pieces do not share cache sets.
        packed_pitch_((ceil_div(plan.piece_length, kLineWords) | 1) * kLineWords),
        table_(plan.strip_rows + 1, capacity_),
        block_ranks_(ceil_div(plan.piece_length * sizeof(Word), kMinBlockBytes)),
        packed_(in_place() ? 0 : plan.strip_rows * packed_pitch_),
        lists_(plan.strip_rows) {}

  // Calls `use(row, entries, size)` with the best of `span` in each of `count` rows, the first at
  // `data`. `size` is k, unless `length_of(row)` cuts the span shorter.
  template <typename Length, typename Use>
  void select(const Word* data, const Word* end, int64_t count, Span span, Length length_of,
              Use use) {
    const Workspace<Word> workspace = {table_[count], block_ranks_.at(0)};
    int64_t longest = 0;
    for (int64_t row = 0; row < count; row++) {
      lists_[row] = {table_[row], std::min(k_, span.below(length_of(row)).length()), capacity_};
      longest = std::max(longest, length_of(row));
    }
    span = span.below(longest);
    const int64_t pieces = ceil_div(span.length(), plan_.piece_length);
    for (int64_t number = 0; number < pieces; number++) {
      const Span piece = span.part(number, pieces, ties_last_);
      if (!in_place()) pack(data, end, count, piece);
      for (int64_t row = 0; row < count; row++) {
        const Word* first = in_place() ? data + piece.begin : packed_.at(row * packed_pitch_);
        const int64_t length = piece.below(length_of(row)).length();
        if (length)
          kernels_.admit(order_, {first, length, piece.begin, ties_last_}, workspace, lists_[row]);
      }
    }
    for (int64_t row = 0; row < count; row++) {
      use(row, kernels_.rank(lists_[row], sorted_, workspace.spare), lists_[row].k);
    }
  }

 private:
  static constexpr int64_t kLineWords = kCacheLineBytes / sizeof(Word);

  bool in_place() const { return plan_.method == TopKPlan::Method::kInPlace; }

  void pack(const Word* data, const Word* end, int64_t count, Span piece) {
    const Axis inner = plan_.along[0];
    for (int64_t index = piece.begin; index < piece.end;) {
      const int64_t within = index % inner.size;
      Panel<Word> panel = {.data = data + plan_.offset_of(index),
                           .count = count,
                           .pitch = plan_.across.stride.input,
                           .length = std::min(inner.size - within, piece.end - index),
                           .step = inner.stride.input,
                           .end = end};
      int64_t pitch = packed_pitch_, runs = 1;
      // A row of several axes is alone in its strip, and a panel takes whole runs of its first.
      if (panel.length == inner.size && plan_.along.size() > 1) {
        const Axis outer = plan_.along[1];
        runs = std::min(outer.size - index / inner.size % outer.size,
                        (piece.end - index) / inner.size);
        panel.count = runs;
        panel.pitch = outer.stride.input;
        pitch = inner.size;
      }
      kernels_.pack_panel(panel, packed_.at(index - piece.begin), pitch);
      index += runs * panel.length;
    }
  }

  const Kernels<Word>& kernels_;
  const ArgredOrder<Word> order_;
  const TopKPlan& plan_;
  const int64_t k_;
  const bool ties_last_, sorted_;
  const int64_t capacity_;
  const int64_t packed_pitch_;
  const EntryTable<Key> table_;
  const Scratch<Word> block_ranks_, packed_;
  std::vector<Shortlist<Key>> lists_;
};

}  // namespace argred
