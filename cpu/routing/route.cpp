// Each thread takes blocks of rows that fit its cache. It scores a block, and then top-k finds each
// group's best experts, the best groups, and the best experts of all.

#include "route.h"

#include <algorithm>
#include <vector>

#include "../runtime/scratch.h"
#include "../runtime/threads.h"
#include "../topk/topk.h"

namespace argred {
namespace {

constexpr int64_t kBlockExperts = 16 << 10;

// Routing an expert takes about as long as reading this many bytes.
constexpr int64_t kExpertCostBytes = 64;

constexpr Ordering kKeyOrdering = {ARGRED_UNSIGNED, 32, 0, true, false};

int bytes_of(Format format) { return format == Format::kFloat32 ? 4 : 2; }

// Reads any view's rows in the order of their results.
class RowReader {
 public:
  explicit RowReader(const FloatRows& array) : array_(array) {
    for (Axis axis : array.layout.axes) {
      if (axis.reduced()) {
        along_ = axis;
      } else {
        kept_.push_back(axis);
      }
    }
    std::ranges::sort(kept_, {}, [](Axis axis) { return axis.stride.output; });
  }

  int64_t length() const { return along_.size; }

  // `spare` and `numbers` each have room for all their elements.
  void read(const Engine& engine, int64_t first, int64_t rows, void* spare, float* numbers) const {
    visit_word(bytes_of(array_.format), [&]<typename Word>(Word) {
      const Word* const data = static_cast<const Word*>(array_.data);
      const Axis across = kept_.empty() ? kUnitAxis : kept_[0];
      for (int64_t done = 0, count; done < rows; done += count) {
        count = std::min(rows - done, across.size - (first + done) % across.size);
        engine.kernels<Word>().pack_panel(
            {data + place_of(kept_, first + done).input, count, across.stride.input, length(),
             along_.stride.input, data + array_.layout.end},
            static_cast<Word*>(spare) + done * length(), length());
      }
    });
    engine.isa->router.widen(spare, array_.format, rows * length(), numbers);
  }

 private:
  const FloatRows& array_;
  Axis along_ = kUnitAxis;
  std::vector<Axis> kept_;
};

// One thread's memory, for blocks of up to `rows`.
class BlockRouter {
 public:
  BlockRouter(const Engine& engine, const Routing& routing, int64_t rows, int64_t length)
      : engine_{engine.isa, {1}},
        kernels_(engine.isa->router),
        routing_(routing),
        length_(length),
        pitch_(rows * length + kMaskElements),
        floats_(3 * pitch_),
        words_(2 * pitch_) {}

  void run(const RowReader& logits, const float* bias, int64_t first, int64_t rows,
           uint32_t* experts, void* weights) const {
    const int64_t k = routing_.k;
    float *const scores = floats_.at(0), *const chosen = floats_.at(pitch_);
    float* const choices = bias ? floats_.at(2 * pitch_) : scores;
    uint32_t* const keys = words_.at(0);
    logits.read(engine_, first, rows, keys, scores);
    kernels_.score(routing_, rows, length_, scores);
    if (bias) kernels_.add_bias(rows, length_, scores, bias, choices);
    kernels_.make_keys(bias ? routing_.choice_format : Format::kFloat32, rows * length_, choices,
                       keys);
    if (routing_.groups > 1) drop_groups(rows, choices, keys);
    best(keys, rows, length_, k, routing_.ties_last, experts);
    for (int64_t row = 0; row < rows; row++, experts += k) {
      if (routing_.worst_first) std::reverse(experts, experts + k);
      for (int64_t i = 0; i < k; i++) chosen[row * k + i] = scores[row * length_ + experts[i]];
    }
    kernels_.weigh(routing_, rows, chosen, weights);
  }

 private:
  void best(const uint32_t* keys, int64_t rows, int64_t length, int64_t k, bool ties_last,
            uint32_t* indices) const {
    const int shape[] = {int(rows), int(length)}, reduced[] = {1};
    const int64_t strides[] = {length, 1};
    top_k(engine_, kKeyOrdering, make_layout(shape, strides, reduced, k), {k, 1, ties_last}, keys,
          indices, nullptr);
  }

  void drop_groups(int64_t rows, const float* choices, uint32_t* keys) const {
    const int64_t groups = routing_.groups, size = length_ / groups, count = rows * groups;
    const int64_t terms = routing_.groups_by_best ? 1 : 2, keep = routing_.keep_groups;
    // A group has two experts or more, so all this fits in a block's room.
    float* const merits = floats_.at(pitch_);
    uint32_t* const places = words_.at(pitch_);
    best(keys, count, size, terms, false, places);
    for (int64_t group = 0; group < count; group++) {
      const auto choice = [&](int64_t term) {
        return choices[group * size + places[group * terms + term]];
      };
      merits[group] = terms == 1 ? choice(0) : choice(0) + choice(1);
    }
    uint32_t *const marks = places, *const kept = places + count;
    kernels_.make_keys(routing_.choice_format, count, merits, marks);
    best(marks, rows, groups, keep, routing_.group_ties_last, kept);
    for (int64_t i = 0; i < rows * keep; i++) marks[i / keep * groups + kept[i]] = 0;

    const uint32_t zero =
        argred_key(argred_order<uint32_t>(ARGRED_FLOAT, 32, 8, true, false), 0u) + 1;
    for (int64_t group = 0; group < count; group++) {
      if (marks[group]) std::fill_n(keys + group * size, size, routing_.drops_to_zero ? zero : 0);
    }
  }

  const Engine engine_;
  const RouterKernels& kernels_;
  const Routing& routing_;
  const int64_t length_, pitch_;
  const Scratch<float> floats_;
  const Scratch<uint32_t> words_;
};

}  // namespace

void route(const Engine& engine, const Routing& routing, const FloatRows& logits,
           const FloatRows* bias, uint32_t* experts, void* weights) {
  const RowReader reader(logits);
  const int64_t rows = logits.layout.outputs, length = reader.length(), k = routing.k;
  const Scratch<float> biases(bias ? 2 * length + kMaskElements : 0);
  if (bias) RowReader(*bias).read(engine, 0, 1, biases.at(length + kMaskElements), biases.at(0));

  const int64_t block = std::clamp<int64_t>(kBlockExperts / length, 1, rows);
  const int threads = engine.budget.threads_for(double(rows) * length * kExpertCostBytes);
  parallel_for(ceil_div(rows, block), threads, [&](int64_t begin, int64_t end) {
    const BlockRouter router(engine, routing, block, length);
    for (int64_t first = begin * block; first < std::min(end * block, rows); first += block) {
      router.run(reader, bias ? biases.at(0) : nullptr, first, std::min(block, rows - first),
                 experts + first * k,
                 static_cast<char*>(weights) + first * k * bytes_of(routing.format));
    }
  });
}

}  // namespace argred
