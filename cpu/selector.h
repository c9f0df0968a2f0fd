// Runs the shortlist kernels on strips of rows, and owns one thread's memory for that.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "top_k_plan.h"

namespace argred {

// Uninitialised, and with the room past its end that kernels need.
template <typename T>
std::unique_ptr<T[]> scratch(int64_t count) {
  return std::unique_ptr<T[]>(new T[count + kMaskElements]);
}

// Equally long arrays of entries.
template <typename Key>
class EntryTable {
 public:
  EntryTable(int64_t arrays, int64_t length)
      : pitch_(length + kMaskElements),
        keys_(scratch<Key>(arrays * pitch_)),
        indices_(scratch<uint32_t>(arrays * pitch_)) {}

  Entries<Key> operator[](int64_t array) const {
    return {&keys_[array * pitch_], &indices_[array * pitch_]};
  }

 private:
  int64_t pitch_;
  std::unique_ptr<Key[]> keys_;
  std::unique_ptr<uint32_t[]> indices_;
};

template <typename Word>
class Selector {
 public:
  using Key = WideKey<Word>;

  Selector(const Kernels<Word>& kernels, ArgredOrder<Word> order, const TopKPlan& plan, int64_t k,
           bool ties_last)
      : kernels_(kernels),
        order_(order),
        plan_(plan),
        k_(k),
        ties_last_(ties_last),
        // Nearly k elements above the bar may follow k that tie with it.
        capacity_(std::min(2 * k + 2 * kMaskElements, ceil_div(plan.length, plan.parts))),
        // A cache line more, or pieces whose length is a power of two would share cache sets.
        packed_pitch_(plan.piece_length + kCacheLineBytes / sizeof(Word)),
        table_(plan.strip_rows + 1, capacity_),
        group_ranks_(scratch<Word>(capacity_)),
        block_ranks_(scratch<Word>(plan.piece_length * sizeof(Word) / kMinBlockBytes)),
        packed_(in_place() ? nullptr : scratch<Word>(plan.strip_rows * packed_pitch_)),
        lists_(plan.strip_rows) {}

  // Calls `use(row, entries)` with the best of `span` in each of `count` rows, the first at `data`.
  template <typename Use>
  void select(const Word* data, const Word* end, int64_t count, Span span, Use use) {
    const Workspace<Word> workspace = {table_[count], group_ranks_.get(), block_ranks_.get()};
    for (int64_t row = 0; row < count; row++) {
      lists_[row] = {table_[row], std::min(k_, span.length()), capacity_};
    }
    const int64_t pieces = ceil_div(span.length(), plan_.piece_length);
    for (int64_t number = 0; number < pieces; number++) {
      const Span piece = span.part(number, pieces, ties_last_);
      if (!in_place()) pack(data, end, count, piece);
      for (int64_t row = 0; row < count; row++) {
        const Word* first = in_place() ? data + piece.begin : &packed_[row * packed_pitch_];
        kernels_.admit(order_, {first, piece.length(), piece.begin, ties_last_}, workspace,
                       lists_[row]);
      }
    }
    for (int64_t row = 0; row < count; row++) use(row, kernels_.rank(lists_[row], workspace.spare));
  }

 private:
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
      kernels_.pack_panel(panel, &packed_[index - piece.begin], pitch);
      index += runs * panel.length;
    }
  }

  const Kernels<Word>& kernels_;
  const ArgredOrder<Word> order_;
  const TopKPlan& plan_;
  const int64_t k_;
  const bool ties_last_;
  const int64_t capacity_;
  const int64_t packed_pitch_;
  const EntryTable<Key> table_;
  const std::unique_ptr<Word[]> group_ranks_, block_ranks_, packed_;
  std::vector<Shortlist<Key>> lists_;
};

}  // namespace argred
