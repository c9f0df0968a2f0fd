#include "sample.h"

#include <algorithm>

#include "../runtime/scratch.h"
#include "../runtime/threads.h"

namespace argred {
namespace {

// Scoring a token, and starting a row alone or in a group, take as long as reading this many bytes.
constexpr int64_t kTokenBytes = 16;
constexpr int64_t kRowBytes = 4096, kGroupedRowBytes = 256;

// An operand by its rows, counted in row-major order. One without rows is the same for all.
class Rows {
 public:
  explicit Rows(const Operand& operand)
      : data_(operand.data), end_(operand.layout.end), across_(operand.layout.axes) {
    along = take(across_, std::ranges::find_if(across_, &Axis::reduced));
    std::ranges::sort(across_, {}, [](Axis axis) { return axis.stride.output; });
  }

  template <typename T>
  const T* at(int64_t row, int64_t position = 0) const {
    // Short rows would feel the division.
    const int64_t first = across_.empty()       ? 0
                          : across_.size() == 1 ? row * across_[0].stride.input
                                                : place_of(across_, row).input;
    return static_cast<const T*>(data_) + (first + position * along.stride.input);
  }

  // The starts of some rows in turn, with a division only where the last axis ends.
  template <typename T, size_t N>
  void starts(int64_t row, const T* (&pointers)[N]) const {
    const Axis last = across_.empty() ? kUnitAxis : across_[0];
    int64_t left = 0;
    for (size_t i = 0; i < N; i++, left--) {
      pointers[i] = left ? pointers[i - 1] + last.stride.input : at<T>(row + i);
      if (!left) left = last.size - (row + i) % last.size;
    }
  }

  template <typename T>
  const T* end() const {
    return static_cast<const T*>(data_) + end_;
  }

  Axis along;

 private:
  const void* data_;
  int64_t end_;
  std::vector<Axis> across_;
};

// Each row's seed and settings.
class Draws {
 public:
  Draws(const Sampling& sampling, const std::vector<Operand>& operands, int64_t length,
        bool with_logprobs)
      : sampling_(sampling), keys_(operands[1]), length_(length), with_logprobs_(with_logprobs) {
    auto next = operands.begin() + 2;
    for (size_t i = 0; i < per_row_.size(); i++) {
      if (!sampling.settings[i]) per_row_[i].emplace(*next++);
    }
  }

  RowSettings operator[](int64_t row) const {
    const float temperature = setting<float>(0, row);
    const int32_t top_k = setting<int32_t>(1, row);
    const float top_p = setting<float>(2, row), min_p = setting<float>(3, row);
    const bool valid = argred_is_random(temperature, top_p, min_p);
    const auto key = [&](int word) { return load<uint32_t>(keys_.at<uint32_t>(row, word)); };
    return {.seed = argred_seed(key(0), key(1), row % sampling_.rows_a_key),
            .tempering = argred_tempering(valid ? temperature : 1),
            .top_k = valid ? listed(top_k) : 1,
            .top_p = std::min(top_p, 1.0f),
            .min_p = std::max(min_p, 0.0f),
            .min_tokens = min_tokens(),
            .filter_first = sampling_.filter_first,
            .with_logprob = with_logprobs_};
  }

  // The most tokens that any of these rows selects.
  int64_t longest_list(int64_t begin, int64_t end) const {
    int64_t longest = min_tokens();
    for (int64_t row = begin; row < end; row++) {
      longest = std::max(longest, listed(setting<int32_t>(1, row)));
    }
    return longest;
  }

 private:
  template <typename T>
  T setting(int which, int64_t row) const {
    return per_row_[which] ? load<T>(per_row_[which]->at<T>(row)) : T(*sampling_.settings[which]);
  }

  int64_t listed(int32_t top_k) const { return 0 < top_k && top_k < length_ ? top_k : 0; }
  int64_t min_tokens() const { return std::min(sampling_.min_tokens, length_); }

  const Sampling& sampling_;
  const Rows keys_;
  std::array<std::optional<Rows>, 4> per_row_;
  const int64_t length_;
  const bool with_logprobs_;
};

// One thread's memory, for rows of `length` and lists of up to `k`.
template <typename Word>
class DrawScratch {
 public:
  DrawScratch(int64_t length, int64_t k, bool packs)
      : k_(k),
        table_(3, shortlist_capacity(k, length)),
        block_ranks_(ceil_div(length * sizeof(Word), kMinBlockBytes)),
        logits_(2 * k + (packs ? length : 0)) {}

  DrawMemory<Word> memory() const {
    return {
        {table_[0], block_ranks_.at(0)}, {table_[1], logits_.at(0)}, {table_[2], logits_.at(k_)}};
  }

  Word* packed_row() const { return logits_.at(2 * k_); }

 private:
  const int64_t k_;
  const EntryTable<WideKey<Word>> table_;
  const Scratch<Word> block_ranks_, logits_;
};

// Draws the tokens of some rows on one thread.
template <typename Word>
class Drawer {
 public:
  Drawer(const Kernels<Word>& kernels, Ordering ordering, const Rows& logits, const Draws& draws,
         int64_t longest_list, uint32_t* tokens, float* logprobs)
      : kernels_(kernels),
        ordering_(ordering),
        order_(ordering.over<Word>()),
        logits_(logits),
        draws_(draws),
        length_(logits.along.size),
        step_(logits.along.stride.input),
        scratch_(length_, longest_list, step_ != 1),
        tokens_(tokens),
        logprobs_(logprobs) {}

  void draw(int64_t begin, int64_t end) const {
    constexpr int kRows = RowGroup<Word>::kRows;
    for (; length_ <= RowGroup<Word>::kMaxLength && begin + kRows <= end; begin += kRows) {
      if (draw_group(begin)) continue;
      for (int64_t row = begin; row < begin + kRows; row++) draw_row(row);
    }
    for (; begin < end; begin++) draw_row(begin);
  }

 private:
  void draw_row(int64_t row) const {
    Logits<Word> view = {logits_.at<Word>(row), length_, logits_.end<Word>(), ordering_.exponent};
    if (step_ != 1) {
      kernels_.pack_panel({view.data, 1, 0, length_, step_, view.end}, scratch_.packed_row(),
                          length_);
      view.data = scratch_.packed_row();
      view.end = view.data + length_ + kMaskElements;
    }
    write(row, kernels_.sampler.draw_row(order_, view, draws_[row], scratch_.memory()));
  }

  // False if one of the rows has a filter or an extreme temperature.
  bool draw_group(int64_t first) const {
    RowGroup<Word> group;
    group.length = int(length_);
    group.exponent = ordering_.exponent;
    group.with_logprobs = logprobs_ != nullptr;
    const Word* starts[group.kRows];
    logits_.starts(first, starts);
    for (int row = 0; row < group.kRows; row++) {
      const RowSettings draw = draws_[first + row];
      if (draw.has_filter() || draw.tempering.gain != 1) return false;
      group.seeds[0][row] = draw.seed.low;
      group.seeds[1][row] = draw.seed.high;
      group.scales[row] = draw.tempering.scale;
      for (int i = 0; i < group.length; i++)
        group.logits[i][row] = load<Word>(starts[row] + i * step_);
    }
    kernels_.sampler.draw_lanes(group);
    for (int row = 0; row < group.kRows; row++) {
      if (group.unsettled[row]) {
        draw_row(first + row);
      } else {
        write(first + row, group.drawn[row]);
      }
    }
    return true;
  }

  void write(int64_t row, const Drawn& drawn) const {
    tokens_[row] = drawn.token;
    if (logprobs_) logprobs_[row] = drawn.logprob;
  }

  const Kernels<Word>& kernels_;
  const Ordering ordering_;
  const ArgredOrder<Word> order_;
  const Rows& logits_;
  const Draws& draws_;
  const int64_t length_, step_;
  const DrawScratch<Word> scratch_;
  uint32_t* const tokens_;
  float* const logprobs_;
};

}  // namespace

void sample(const Engine& engine, Ordering ordering, const Sampling& sampling,
            const std::vector<Operand>& operands, uint32_t* tokens, float* logprobs) {
  const Rows logits(operands[0]);
  const int64_t rows = operands[0].layout.outputs, length = logits.along.size;
  const Draws draws(sampling, operands, length, logprobs != nullptr);

  ordering.visit([&]<typename Word>(ArgredOrder<Word>) {
    const int64_t each = length <= RowGroup<Word>::kMaxLength ? RowGroup<Word>::kRows : 1;
    const int64_t row_bytes = each > 1 && !draws[0].has_filter() ? kGroupedRowBytes : kRowBytes;
    const int threads =
        engine.budget.threads_for(double(rows) * (length * kTokenBytes + row_bytes));
    parallel_for(ceil_div(rows, each), threads, [&](int64_t first, int64_t stop) {
      const int64_t begin = first * each, end = std::min(stop * each, rows);
      Drawer<Word>(engine.kernels<Word>(), ordering, logits, draws, draws.longest_list(begin, end),
                   tokens, logprobs)
          .draw(begin, end);
    });
  });
}

}  // namespace argred
