// Each traversal for any op of monoids.h, and the choice of op.
#pragma once

#include <algorithm>

#include "../simd/panels.h"
#include "operation.h"
#include "totals.h"

namespace argred {
namespace {

template <typename Op>
struct Traversals {
  using Lanes = Totals<Op>;
  using Reader = typename Lanes::Reader;
  using Word = typename Lanes::Word;
  using One = typename Lanes::One;
  using V = Vector<Word>;
  static constexpr int kWidth = kLanes<Word>, kSide = kSegmentLanes<Word>;

  [[gnu::flatten, gnu::noinline]] static void long_rows(const Operation& operation,
                                                        const Panel<Word>& shared_panel,
                                                        void* totals) {
    const Reader reader(operation);
    const Panel<Word> panel = shared_panel;
    const int rest = panel.length % kWidth;
    alignas(kVectorBytes) Word buffer[2 * kSteppedRunBytes / sizeof(Word)];
    for (int64_t line = 0; line < panel.count; line++) {
      const Word* row = panel.at(line, 0);
      if (panel.step != 1) {
        pack(buffer, row, panel.length, panel.step);
        row = buffer;
      }
      Lanes lanes = Lanes::of_blocks(reader, panel.length / kWidth, [&](int64_t i) {
        prefetch(row + i * kWidth, kRowLookahead);
        return load<V>(row + i * kWidth);
      });
      if (rest) {
        lanes.add(Lanes::of_last(reader, load<V>(row + panel.length - kWidth), kWidth - rest));
      }
      static_cast<One*>(totals)[line] = lanes.across();
    }
  }

  [[gnu::flatten]] static void short_rows(const Operation& operation,
                                          const Panel<Word>& shared_panel, void* totals) {
    const Reader reader(operation);
    const Panel<Word> panel = shared_panel;
    // Bytes take the most shuffles to transpose, and the fewest vectors to read along a row.
    if (sizeof(Word) == 1 && panel.length >= kFullVector)
      return long_rows(operation, shared_panel, totals);
    if (!transposable(panel)) return columns(operation, shared_panel, totals);
    const int64_t last = std::max<int64_t>(panel.length - kSide, 0);
    for (int64_t next_line = 0; next_line < panel.count; next_line += kWidth) {
      const int64_t line = std::min(next_line, panel.count - kWidth);
      Lanes lanes = Lanes::identity();
      for (int64_t next = 0; next < panel.length; next += kSide) {
        // The last segment overlaps the one before it, whose columns must not count twice.
        const int64_t start = std::min(next, last);
        const int64_t stop = std::min<int64_t>(panel.length, kSide);
        V side[kSide];
        load_transposed(panel.at(line, start), panel.pitch, side);
        prefetch_transposed(panel.at(line, 0), next);
        const auto column = [&](int64_t i) { return side[i]; };
        lanes.join(next == 0, Lanes::of_range(reader, next - start, stop, column));
      }
      lanes.save(static_cast<One*>(totals) + line);
    }
  }

  [[gnu::flatten, gnu::noinline]] static void columns(const Operation& operation,
                                                      const Panel<Word>& shared_panel,
                                                      void* totals) {
    const Reader reader(operation);
    const Panel<Word> panel = shared_panel;
    const int64_t vectors = ceil_div(panel.count, kWidth), rows = band_rows(panel);
    // The last vector overlaps the one before it, and both give the same totals for those lines.
    const int64_t last = std::max<int64_t>(panel.count - kWidth, 0);
    alignas(kVectorBytes) Word buffer[kBandRows * kMaxLines<Word>];
    Lanes all[kMaxLines<Word> / kWidth];
    if (panel.length == 0) std::fill_n(all, vectors, Lanes::identity());

    for (int64_t row = 0; row < panel.length; row += rows) {
      const Panel<Word> band = band_at(panel, row, std::min(rows, panel.length - row), buffer);
      BandPrefetcher<Word> prefetcher(band, row, panel.length);
      for (int64_t v = 0; v < vectors; v++) {
        const Word* const first = band.data + std::min(v * kWidth, last);
        all[v].join(row == 0, Lanes::of_range(reader, 0, band.length, [&](int64_t i) {
                      prefetcher.next();
                      return load<V>(first + i * band.step);
                    }));
      }
    }
    for (int64_t v = 0; v < vectors; v++) {
      all[v].save(static_cast<One*>(totals) + std::min(v * kWidth, last));
    }
  }

  [[gnu::flatten]] static void bundles(const Operation& operation, const Panel<Word>& shared_panel,
                                       void* totals) {
    const Reader reader(operation);
    const Panel<Word> panel = shared_panel;
    One* const lines = static_cast<One*>(totals);
    for_each_bundle(
        panel,
        [&](int64_t line, auto load_row) {
          One segments[kWidth];
          Lanes::of_blocks(reader, panel.length, load_row).save(segments);
          for (int i = 0; i < kSegments; i++) {
            std::memcpy(lines + line + i * panel.width, segments + i * kSide, kSide * sizeof(One));
          }
        },
        [&](int64_t line, auto load_row) {
          Lanes::of_blocks(reader, panel.length, load_row).save(lines + line);
        },
        [&](int64_t line, const Panel<Word>& bundle) { columns(operation, bundle, lines + line); });
  }

  [[gnu::flatten]] static void singles(const Operation& shared_operation, const Word* elements,
                                       int64_t count, std::byte* results, int result_bytes) {
    const Operation operation = shared_operation;
    const Reader reader(operation);
    for (int64_t next = 0; next < count; next += kWidth) {
      const int64_t first = std::min(next, count - kWidth);
      One totals[kWidth];
      Lanes::of(reader, load<V>(elements + first)).save(totals);
      Op::finish(operation, totals, kWidth, 1, results + first * result_bytes);
    }
  }
};

template <typename Monoid>
[[gnu::flatten]] void merge_totals(void* totals, const void* others, int64_t count) {
  using One = typename Monoid::template Total<typename Monoid::Lane>;
  One* __restrict to = static_cast<One*>(totals);
  const One* __restrict from = static_cast<const One*>(others);
  for (int64_t i = 0; i < count; i++) to[i] = Monoid::combine(to[i], from[i]);
}

template <typename Op>
constexpr ReduceKernels<typename Op::Reader::Word> kReduceKernels = {
    .long_rows = Traversals<Op>::long_rows,
    .short_rows = Traversals<Op>::short_rows,
    .columns = Traversals<Op>::columns,
    .bundles = Traversals<Op>::bundles,
    .merge = merge_totals<typename Op::Monoid>,
    .finish = Op::finish,
    .singles = Traversals<Op>::singles,
    .total_bytes = sizeof(typename Totals<Op>::One),
};

// The kernels of `Monoid` over elements that are read as floats.
template <template <typename> typename Monoid, typename Word,
          template <typename> typename Read = std::type_identity_t>
ReduceKernels<Word> float_kernels(const Operation& operation) {
  if constexpr (sizeof(Word) > 2) {
    return kReduceKernels<FloatOp<Monoid, Read<FloatReader<Word>>>>;
  } else if constexpr (sizeof(Word) == 2) {
    return operation.exponent == 8 ? kReduceKernels<FloatOp<Monoid, Read<Bfloat16Reader>>>
                                   : kReduceKernels<FloatOp<Monoid, Read<Float16Reader>>>;
  } else {
    __builtin_unreachable();  // no float is one byte wide
  }
}

template <typename Word>
ReduceKernels<Word> reduce_kernels(const Operation& operation) {
  const bool floats = operation.kind == ARGRED_FLOAT;
  switch (operation.op) {
    using enum ReduceOp;
    case kSum:
      return floats ? float_kernels<Sum, Word>(operation) : kReduceKernels<IntegerOp<Sum, Word>>;
    case kProd:
      return floats ? float_kernels<ScaledProduct, Word, DoubleReader>(operation)
                    : kReduceKernels<IntegerOp<Product, Word>>;
    case kMean:
      return floats ? float_kernels<Sum, Word>(operation) : kReduceKernels<IntegerMeanOp<Word>>;
    case kLogSumExp:
      return floats ? float_kernels<LogSumExp, Word>(operation)
                    : kReduceKernels<FloatOp<LogSumExp, IntegerAsFloatReader<Word>>>;
    case kMax:
    case kMin:
    case kMaxAbs:
    case kAny:
    case kAll:
      return deciding_order<Word>(operation).is_float ? kReduceKernels<RankOp<Word, true>>
                                                      : kReduceKernels<RankOp<Word, false>>;
  }
  __builtin_unreachable();
}

}  // namespace
}  // namespace argred
