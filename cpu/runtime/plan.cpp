#include "plan.h"

#include <algorithm>
#include <cstdlib>

#include "panel.h"

namespace argred {
namespace {

// From here a contiguous line repays a reduction across lanes, and below it a transpose is faster.
// It must cover the widest vector, and a short row's positions must fit in a byte.
constexpr int64_t kLongRowBytes = 256;

// Setting up a panel costs about as much as packing this many elements one by one.
constexpr int64_t kMinPanelElements = 128;

// A narrower strip of columns gives the prefetcher too short a run.
constexpr int64_t kMinStripBytes = 1024;

// A packed panel is read once for each position, so its cache lines must stay in the L1 cache.
constexpr int64_t kMaxPackedLines = 128;

// Spare chunks let threads that start early cover for those that start late.
constexpr int64_t kChunksPerThread = 4;

bool makes_columns(Axis along, Axis across) {
  const int64_t pitch = std::abs(across.stride.input);
  if (pitch == 0 || pitch >= std::abs(along.stride.input)) return false;
  const bool fills_lanes = across.stride.input == 1 || across.size >= kFullVector / 4;
  return fills_lanes && across.size * along.size >= kMinPanelElements;
}

// Columns too narrow and short to be a panel each, whose positions fit in a byte.
bool makes_bundles(Axis along, Axis inner, Axis outer) {
  return inner.stride == Place{.input = 1, .output = 1} && outer.stride.output == inner.size &&
         inner.size < kFullVector && along.size <= UINT8_MAX && along.stride.input != 1;
}

}  // namespace

void Plan::choose_traversal(std::vector<Axis>& others, int element_bytes) {
  along = take(others, std::ranges::find_if(others, &Axis::reduced));
  if (others.size() >= 2 && makes_bundles(along, others[0], others[1])) {
    width = take(others, others.begin()).size;
    across = take(others, others.begin());
    traversal = Traversal::kBundles;
    return;
  }
  if (!others.empty() && makes_columns(along, others.front())) {
    across = take(others, others.begin());
    traversal = Traversal::kColumns;
    return;
  }
  across = take(others, roomiest(others));
  if (along.stride.input != 1) {
    traversal = along.size >= kFullVector ? Traversal::kLongRows : Traversal::kColumns;
  } else {
    const bool is_long = along.size * element_bytes >= kLongRowBytes;
    traversal = is_long ? Traversal::kLongRows : Traversal::kShortRows;
  }
}

Plan::Plan(const Layout& layout, int element_bytes, Budget budget) {
  std::vector<Axis> others = layout.axes;
  choose_traversal(others, element_bytes);
  const bool columns = traversal == Traversal::kColumns;
  const bool packed = width == 1 && (columns ? across : along).stride.input != 1;

  int64_t panels = 1;
  for (Axis axis : others) panels *= axis.size;
  const int64_t lines = panels * across.size;
  const int64_t line_bytes =
      width * (along.size * (packed ? kPackingBytes : element_bytes) + kOutputBytes);
  threads = budget.threads_for(double(lines) * line_bytes);

  // Threads take different lines where they can, since those need no merge.
  const int64_t most = columns && packed ? kMaxPackedLines : kMaxPanelBytes / element_bytes / width;
  int64_t count = std::clamp<int64_t>(lines / wanted_chunks(), 1, most);
  if (columns) count = std::min(std::max(lines / threads, kMinStripBytes / element_bytes), most);
  // Long columns are the exception: whole strips read a third faster, and the merge is slight.
  if (columns && !packed && along.size >= 4 * kFullVector * threads) count = most;
  const int64_t granule = columns || traversal == Traversal::kShortRows ? kFullVector : 1;
  count = ceil_div(ceil_div(across.size, ceil_div(across.size, count)), granule) * granule;
  const int64_t strips = ceil_div(across.size, count);

  const int64_t most_parts = std::max<int64_t>(along.size / kFullVector, 1);
  const int64_t parts = std::min(ceil_div(wanted_chunks(), panels * strips), most_parts);

  chunks = panels * strips * parts;
  merges = parts > 1 || (across.size > 1 && across.reduced()) ||
           std::ranges::any_of(others, &Axis::reduced);
  cuts_.reserve(others.size() + 2);
  cuts_.push_back({along, Role::kAlong, along.size / parts, parts});
  cuts_.push_back({across, Role::kAcross, count, strips});
  for (Axis axis : others) cuts_.push_back({axis, Role::kOther, 1, axis.size});
  std::ranges::sort(cuts_, {},
                    [](const Cut& cut) { return std::abs(cut.axis.stride.input) * cut.piece; });
}

int64_t Plan::wanted_chunks() const { return threads == 1 ? 1 : threads * kChunksPerThread; }

int64_t Plan::group_by_outputs() {
  std::ranges::stable_partition(cuts_, &Axis::reduced, &Cut::axis);
  int64_t run = 1;
  for (const Cut& cut : cuts_) run *= cut.axis.reduced() ? cut.pieces : 1;
  return run;
}

Chunk Plan::chunk(int64_t number) const {
  Chunk chunk = {.origin = {}, .count = across.size, .length = along.size};
  for (const Cut& cut : cuts_) {
    if (cut.pieces == 1) continue;
    const int64_t piece = number % cut.pieces, start = piece * cut.piece;
    number /= cut.pieces;
    chunk.origin = chunk.origin + cut.axis.stride * start;
    const int64_t size = piece + 1 < cut.pieces ? cut.piece : cut.axis.size - start;
    if (cut.role == Role::kAlong) chunk.length = size;
    if (cut.role == Role::kAcross) chunk.count = size;
  }
  return chunk;
}

}  // namespace argred
