#include "plan.h"

#include <algorithm>
#include <cstdlib>

#include "shortlist.h"

namespace argred {
namespace {

// Insertion takes a step for each vector and rank. A shortlist's fixed cost is about this many.
constexpr int64_t kMaxLaneSteps = 160;

// Ranking an entry, and starting a shortlist, take about as long as reading this many bytes.
constexpr int64_t kEntryCostBytes = 256;
constexpr int64_t kShortlistBytes = 4096;

// A thread's packed pieces stay in the L2 cache.
constexpr int64_t kPackedBytes = 128 << 10;

// Each piece may replace the whole shortlist, so it should be several times as long as k.
constexpr int64_t kPieceLengthPerK = 8;

// Scratch is held to this fraction of a large input. A shortlist has room for two entries a rank.
constexpr int64_t kInputPerScratch = 32;
constexpr int64_t kShortlistBytesPerK = 24;

// Each part has its own scratch and adds k entries to a serial merge. Parts this many times as long
// as k keep both small.
constexpr int64_t kPartLengthPerK = 256;

}  // namespace

TopKPlan::TopKPlan(const Layout& layout, int64_t k, int element_bytes, const Engine& engine) {
  length = 1;
  for (Axis axis : layout.axes) {
    if (axis.reduced()) length *= axis.size;
    (axis.reduced() ? along : others_).push_back(axis);
  }
  if (along.empty()) along.push_back(kUnitAxis);
  std::ranges::sort(along, {}, [](Axis axis) { return axis.stride.index; });
  const bool one_axis = along.size() == 1, contiguous = one_axis && along[0].stride.input == 1;

  const int64_t lanes = engine.isa->vector_bytes / element_bytes;
  const int64_t longest = element_bytes == 1 ? UINT8_MAX + 1 : kMaxLaneLength;
  const int64_t used_lanes = others_.empty() ? 1 : std::min(roomiest(others_)->size, lanes);
  const bool by_lane =
      one_axis && k <= kMaxLaneK && length <= longest && length * k <= kMaxLaneSteps * used_lanes;
  method = by_lane ? Method::kLanes : contiguous ? Method::kInPlace : Method::kPacked;
  across = take(others_, by_lane ? roomiest(others_) : others_.begin());

  const int64_t reading = length * (contiguous ? element_bytes : kPackingBytes);
  const int64_t row_bytes = reading + (by_lane ? k * (length * element_bytes / 2 + kOutputBytes)
                                               : k * kEntryCostBytes + kShortlistBytes);
  threads = engine.budget.threads_for(double(layout.outputs) * row_bytes);

  // Rows that share cache lines are packed together, as far as their scratch allows.
  const int64_t pitch = std::abs(across.stride.input);
  strip_rows = 1;
  if (one_axis && pitch > 0 && pitch < std::abs(along[0].stride.input)) {
    const int64_t share = layout.outputs * length * element_bytes / kInputPerScratch / threads;
    const int64_t row_scratch = k * (kPieceLengthPerK * element_bytes + kShortlistBytesPerK);
    const int64_t affordable = std::max(share, 2 * kPackedBytes) / row_scratch;
    strip_rows =
        std::max<int64_t>(std::min(kCacheLineBytes / element_bytes / pitch, affordable), 1);
  }
  if (by_lane) strip_rows = lanes * ceil_div(kMaxLaneLength, length);
  strip_rows = std::min(strip_rows, across.size);
  strips = layout.outputs / across.size * ceil_div(across.size, strip_rows);

  if (!by_lane && strips < threads) {
    const int64_t most = std::max<int64_t>(length / (kPartLengthPerK * k), 1);
    parts = std::min(ceil_div(threads, strips), most);
  }
  piece_length = ceil_div(length, parts);
  if (method == Method::kPacked) {
    const int64_t fitting = kPackedBytes / element_bytes / strip_rows;
    piece_length = std::min(piece_length, std::max(fitting, kPieceLengthPerK * k));
  }
}

Strip TopKPlan::strip(int64_t number) const {
  const int64_t each = ceil_div(across.size, strip_rows), first = number % each * strip_rows;
  return {place_of(others_, number / each) + across.stride * first,
          std::min(strip_rows, across.size - first)};
}

}  // namespace argred
