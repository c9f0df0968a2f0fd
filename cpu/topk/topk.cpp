#include "topk.h"

#include <algorithm>

#include "../runtime/threads.h"
#include "plan.h"
#include "selector.h"

namespace argred {
namespace {

// The best `k` of two ranked lists of that length. Ties go to `a`.
template <typename Key>
void merge(Entries<Key> a, Entries<Key> b, int64_t k, Entries<Key> to) {
  for (int64_t i = 0, j = 0; i + j < k;) {
    const bool from_b = b.keys[j] > a.keys[i];
    to.keys[i + j] = std::max(a.keys[i], b.keys[j]);
    // Arithmetic, because a branch here would be mispredicted half the time.
    to.indices[i + j] = a.indices[i] ^ ((a.indices[i] ^ b.indices[j]) & -uint32_t(from_b));
    i += !from_b;
    j += from_b;
  }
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
    select([&](Strip strip, int64_t row, int64_t, Entries<Key> best) { write(strip, row, best); });
  }

 private:
  using Key = WideKey<Word>;

  void run_lanes() const {
    parallel_for(plan_.strips, plan_.threads, [&](int64_t begin, int64_t end) {
      const Place pitch = plan_.across.stride;
      for (int64_t number = begin; number < end; number++) {
        const auto [origin, count] = plan_.strip(number);
        const Panel<Word> panel = {data_ + origin.input,        count, pitch.input, plan_.length,
                                   plan_.along[0].stride.input, end_};
        kernels_.top_lanes(order_, panel, selection_.k, selection_.ties_last,
                           {indices_ + origin.output, pitch.output, selection_.rank_step});
        for (int64_t row = 0; values_ && row < count; row++) write_values(origin + pitch * row);
      }
    });
  }

  // Calls `use(strip, row, task, entries)` with the best of each part of each row. Tasks count the
  // parts of each strip in turn.
  template <typename Use>
  void select(Use use) const {
    parallel_for(plan_.strips * plan_.parts, plan_.threads, [&](int64_t begin, int64_t end) {
      Selector<Word> selector(kernels_, order_, plan_, selection_.k, selection_.ties_last);
      for (int64_t task = begin; task < end; task++) {
        const Strip strip = plan_.strip(task / plan_.parts);
        const Span span =
            Span{0, plan_.length}.part(task % plan_.parts, plan_.parts, selection_.ties_last);
        selector.select(data_ + strip.origin.input, end_, strip.count, span,
                        [&](int64_t row, Entries<Key> best) { use(strip, row, task, best); });
      }
    });
  }

  void run_parts() const {
    const int64_t k = selection_.k, parts = plan_.parts, rows = plan_.strip_rows;
    const EntryTable<Key> partials(plan_.strips * parts * rows, k);
    select([&](Strip, int64_t row, int64_t task, Entries<Key> best) {
      best.copy_to(partials[task * rows + row], k);
    });

    const EntryTable<Key> merged(2, k);
    for (int64_t number = 0; number < plan_.strips; number++) {
      const Strip strip = plan_.strip(number);
      for (int64_t row = 0; row < strip.count; row++) {
        Entries<Key> best = partials[number * parts * rows + row];
        for (int64_t next = 1; next < parts; next++) {
          merge(best, partials[(number * parts + next) * rows + row], k, merged[next % 2]);
          best = merged[next % 2];
        }
        write(strip, row, best);
      }
    }
  }

  void write(Strip strip, int64_t row, Entries<Key> best) const {
    const Place origin = strip.origin + plan_.across.stride * row;
    const auto [k, step, ties_last] = selection_;
    uint32_t* const indices = indices_ + origin.output;
    for (int64_t place = 0; place < k; place++) indices[place * step] = best.indices[place];
    if (values_) write_values(origin);
  }

  // From the input, since a key loses the sign of zero and the bits of NaN.
  ARGRED_FN void write_values(Place origin) const {
    const auto [k, step, ties_last] = selection_;
    const Word* const row = data_ + origin.input;
    for (int64_t place = 0, output = origin.output; place < k; place++, output += step) {
      values_[output] = load<Word>(row + plan_.offset_of(indices_[output]));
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
