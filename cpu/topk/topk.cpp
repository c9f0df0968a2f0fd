#include "topk.h"

#include <algorithm>
#include <vector>

#include "../runtime/threads.h"
#include "plan.h"
#include "selector.h"

namespace argred {
namespace {

template <typename Key>
struct Ranked {
  Entries<Key> entries;
  int64_t size;
};

// The best `k` of two ranked lists, or all that they have. Ties go to the first.
template <typename Key>
Ranked<Key> merge(Ranked<Key> first, Ranked<Key> second, int64_t k, Entries<Key> to) {
  const Entries<Key> a = first.entries, b = second.entries;
  k = std::min(k, first.size + second.size);
  int64_t i = 0, j = 0;
  while (i + j < k && i < first.size && j < second.size) {
    const bool from_b = b.keys[j] > a.keys[i];
    to.keys[i + j] = std::max(a.keys[i], b.keys[j]);
    // Arithmetic, because a branch here would be mispredicted half the time.
    to.indices[i + j] = a.indices[i] ^ ((a.indices[i] ^ b.indices[j]) & -uint32_t(from_b));
    i += !from_b;
    j += from_b;
  }
  const Entries<Key> rest = i < first.size ? a.from(i) : b.from(j);
  rest.copy_to(to.from(i + j), k - i - j);
  return {to, k};
}

template <typename Word>
class TopKRunner {
 public:
  TopKRunner(const Engine& engine, ArgredOrder<Word> order, const Layout& layout,
             Selection selection, const void* input, uint32_t* indices, void* values)
      : kernels_(engine.kernels<Word>()),
        order_(order),
        plan_(layout, selection.k, sizeof(Word), engine),
        selection_(selection),
        data_(static_cast<const Word*>(input)),
        end_(data_ + layout.end),
        indices_(indices),
        values_(static_cast<Word*>(values)) {}

  void run() const {
    if (plan_.method == TopKPlan::Method::kLanes) return run_lanes();
    if (plan_.parts > 1) return run_parts();
    select([&](Strip strip, int64_t row, int64_t, Ranked<Key> best) { write(strip, row, best); });
  }

 private:
  using Key = WideKey<Word>;

  void run_lanes() const {
    parallel_for(plan_.strips, plan_.threads, [&](int64_t begin, int64_t end) {
      const Place pitch = plan_.across.stride;
      std::vector<uint32_t> lengths(selection_.lengths ? plan_.strip_rows : 0);
      for (int64_t number = begin; number < end; number++) {
        const auto [origin, count] = plan_.strip(number);
        const Panel<Word> panel = {data_ + origin.input,        count, pitch.input, plan_.length,
                                   plan_.along[0].stride.input, end_};
        for (int64_t row = 0; selection_.lengths && row < count; row++)
          lengths[row] = uint32_t(length_at(origin + pitch * row));
        kernels_.top_lanes(order_, panel, selection_.k, selection_.ties_last,
                           selection_.lengths ? lengths.data() : nullptr,
                           {indices_ + origin.output, pitch.output, selection_.rank_step});
        for (int64_t row = 0; (values_ || selection_.lengths) && row < count; row++) {
          finish(origin + pitch * row,
                 selection_.lengths ? std::min<int64_t>(lengths[row], selection_.k) : selection_.k);
        }
      }
    });
  }

  // Calls `use(strip, row, task, ranked)` with the best of each part of each row. Tasks count the
  // parts of each strip in turn.
  template <typename Use>
  void select(Use use) const {
    parallel_for(plan_.strips * plan_.parts, plan_.threads, [&](int64_t begin, int64_t end) {
      Selector<Word> selector(kernels_, order_, plan_, selection_.k, selection_.ties_last,
                              selection_.sorted || plan_.parts > 1);
      for (int64_t task = begin; task < end; task++) {
        const Strip strip = plan_.strip(task / plan_.parts);
        const auto length_of = [&](int64_t row) {
          return length_at(strip.origin + plan_.across.stride * row);
        };
        const Span whole = {0, strip.count == 1 ? length_of(0) : plan_.length};
        const Span span = whole.part(task % plan_.parts, plan_.parts, selection_.ties_last);
        selector.select(data_ + strip.origin.input, end_, strip.count, span, length_of,
                        [&](int64_t row, Entries<Key> best, int64_t size) {
                          use(strip, row, task, Ranked<Key>{best, size});
                        });
      }
    });
  }

  void run_parts() const {
    const int64_t k = selection_.k, parts = plan_.parts, rows = plan_.strip_rows;
    const EntryTable<Key> memory(plan_.strips * parts * rows, k);
    std::vector<Ranked<Key>> partials(plan_.strips * parts * rows);
    select([&](Strip, int64_t row, int64_t task, Ranked<Key> best) {
      best.entries.copy_to(memory[task * rows + row], best.size);
      partials[task * rows + row] = {memory[task * rows + row], best.size};
    });

    const EntryTable<Key> merged(2, k);
    for (int64_t number = 0; number < plan_.strips; number++) {
      const Strip strip = plan_.strip(number);
      for (int64_t row = 0; row < strip.count; row++) {
        Ranked<Key> best = partials[number * parts * rows + row];
        for (int64_t next = 1; next < parts; next++) {
          best = merge(best, partials[(number * parts + next) * rows + row], k, merged[next % 2]);
        }
        write(strip, row, best);
      }
    }
  }

  // The length of the row that starts at `origin`.
  int64_t length_at(Place origin) const {
    if (!selection_.lengths) return plan_.length;
    const int64_t step = selection_.rank_step;
    const int64_t row = origin.output / (selection_.k * step) * step + origin.output % step;
    return std::clamp<int64_t>(load<int32_t>(selection_.lengths + row), 0, plan_.length);
  }

  void write(Strip strip, int64_t row, Ranked<Key> best) const {
    const Place origin = strip.origin + plan_.across.stride * row;
    const int64_t step = selection_.rank_step;
    uint32_t* const indices = indices_ + origin.output;
    for (int64_t place = 0; place < best.size; place++)
      indices[place * step] = best.entries.indices[place];
    finish(origin, best.size);
  }

  // Writes the values at a row's first `size` indices, and pads the results up to k. Values come
  // from the input, since a key loses the sign of zero and the bits of NaN.
  ARGRED_FN void finish(Place origin, int64_t size) const {
    const int64_t step = selection_.rank_step;
    const Word* const row = data_ + origin.input;
    for (int64_t place = 0, output = origin.output; values_ && place < size;
         place++, output += step) {
      values_[output] = load<Word>(row + plan_.offset_of(indices_[output]));
    }
    for (int64_t place = size; place < selection_.k; place++) {
      indices_[origin.output + place * step] = uint32_t(place);
      if (values_)
        values_[origin.output + place * step] =
            selection_.of_bools ? Word(order_.worst != 0) : order_.worst;
    }
  }

  const Kernels<Word>& kernels_;
  const ArgredOrder<Word> order_;
  const TopKPlan plan_;
  const Selection selection_;
  const Word* const data_;
  const Word* const end_;
  uint32_t* const indices_;
  Word* const values_;
};

}  // namespace

void top_k(const Engine& engine, Ordering ordering, const Layout& layout, Selection selection,
           const void* input, uint32_t* indices, void* values) {
  ordering.visit([&]<typename Word>(ArgredOrder<Word> order) {
    TopKRunner<Word>(engine, order, layout, selection, input, indices, values).run();
  });
}

}  // namespace argred
