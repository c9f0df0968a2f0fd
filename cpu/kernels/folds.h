// Each traversal for any op of monoids.h, and the choice of op.
#pragma once

#include <algorithm>

#include "../folding.h"
#include "panels.h"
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

  [[gnu::flatten, gnu::noinline]] static void long_rows(const Folding& folding,
                                                        const Panel<Word>& shared_panel,
                                                        void* totals) {
    const Reader reader(folding);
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

  [[gnu::flatten]] static void short_rows(const Folding& folding, const Panel<Word>& shared_panel,
                                          void* totals) {
    const Reader reader(folding);
    const Panel<Word> panel = shared_panel;
    // Bytes take the most shuffles to transpose, and the fewest vectors to read along a row.
    if (sizeof(Word) == 1 && panel.length >= kFullVector)
      return long_rows(folding, shared_panel, totals);
    if (!transposable(panel)) return columns(folding, shared_panel, totals);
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

  [[gnu::flatten, gnu::noinline]] static void columns(const Folding& folding,
                                                      const Panel<Word>& shared_panel,
                                                      void* totals) {
    const Reader reader(folding);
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

  [[gnu::flatten]] static void bundles(const Folding& folding, const Panel<Word>& shared_panel,
                                       void* totals) {
    const Reader reader(folding);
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
        [&](int64_t line, const Panel<Word>& bundle) { columns(folding, bundle, lines + line); });
  }

  [[gnu::flatten]] static void singles(const Folding& shared_folding, const Word* elements,
                                       int64_t count, std::byte* results, int result_bytes) {
    const Folding folding = shared_folding;
    const Reader reader(folding);
    for (int64_t next = 0; next < count; next += kWidth) {
      const int64_t first = std::min(next, count - kWidth);
      One totals[kWidth];
      Lanes::of(reader, load<V>(elements + first)).save(totals);
      Op::finish(folding, totals, kWidth, 1, results + first * result_bytes);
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
constexpr FoldKernels<typename Op::Reader::Word> kFoldKernels = {
    .long_rows = Traversals<Op>::long_rows,
    .short_rows = Traversals<Op>::short_rows,
    .columns = Traversals<Op>::columns,
    .bundles = Traversals<Op>::bundles,
    .merge = merge_totals<typename Op::Monoid>,
    .finish = Op::finish,
    .singles = Traversals<Op>::singles,
    .total_bytes = sizeof(typename Totals<Op>::One),
};

// Integers come here only for mean and logsumexp.
template <typename Reader, typename Word = typename Reader::Word>
FoldKernels<Word> float_kernels(FoldOp op) {
  if (op == FoldOp::kLogSumExp) return kFoldKernels<FloatOp<LogSumExp, Reader>>;
  if constexpr (!std::is_same_v<Reader, IntegerAsFloatReader<Word>>) {
    if (op == FoldOp::kProd) return kFoldKernels<FloatOp<Product, Reader>>;
  }
  return kFoldKernels<FloatOp<Sum, Reader>>;
}

template <typename Word>
FoldKernels<Word> fold_kernels(const Folding& folding) {
  using enum FoldOp;
  const FoldOp op = folding.op;
  if (!is_arithmetic(op)) {
    return deciding_order<Word>(folding).is_float ? kFoldKernels<RankOp<Word, true>>
                                                  : kFoldKernels<RankOp<Word, false>>;
  }
  if (folding.kind == ARGRED_FLOAT) {
    if constexpr (sizeof(Word) > 2) return float_kernels<FloatReader<Word>>(op);
    if constexpr (sizeof(Word) == 2) {
      return folding.exponent == 8 ? float_kernels<Bfloat16Reader>(op)
                                   : float_kernels<Float16Reader>(op);
    }
  }
  if (op == kSum) return kFoldKernels<IntegerOp<Sum, Word>>;
  if (op == kProd) return kFoldKernels<IntegerOp<Product, Word>>;
  return float_kernels<IntegerAsFloatReader<Word>>(op);
}

}  // namespace
}  // namespace argred
