#include "layout.h"

#include <algorithm>
#include <cstdlib>

#include "panel.h"

namespace argred {
namespace {

void join_continuing_axes(std::vector<Axis>& axes) {
  for (size_t outer = axes.size(); outer-- > 1;) {
    Axis& inner = axes[outer - 1];
    if (axes[outer].stride == inner.stride * inner.size) {
      inner.size *= axes[outer].size;
      axes.erase(axes.begin() + outer);
    }
  }
}

}  // namespace

Layout make_layout(std::span<const int> shape, std::span<const int64_t> strides,
                   std::span<const int> reduced_axes, int64_t ranks) {
  Layout layout = {.axes = {}, .outputs = 1, .end = 1};
  layout.axes.reserve(shape.size());
  int64_t indices = 1;
  for (int axis = int(shape.size()) - 1; axis >= 0; axis--) {
    const int64_t size = shape[axis], stride = strides[axis];
    if (size == 1) continue;
    const int64_t room = !reduced_axes.empty() && axis < reduced_axes[0] ? ranks : 1;
    if (std::ranges::count(reduced_axes, axis)) {
      layout.axes.push_back({size, {.input = stride, .index = indices}});
      indices *= size;
    } else {
      layout.axes.push_back({size, {.input = stride, .output = layout.outputs * room}});
      layout.outputs *= size;
    }
    layout.end += (size - 1) * std::max<int64_t>(stride, 0);
  }
  std::ranges::stable_sort(layout.axes, {}, [](const Axis& axis) {
    return axis.stride.input ? std::abs(axis.stride.input) : INT64_MAX;
  });
  join_continuing_axes(layout.axes);
  return layout;
}

Place place_of(const std::vector<Axis>& axes, int64_t number) {
  Place place;
  for (const Axis& axis : axes) {
    place = place + axis.stride * (number % axis.size);
    number /= axis.size;
  }
  return place;
}

std::vector<Axis>::iterator roomiest(std::vector<Axis>& axes) {
  return std::ranges::max_element(axes, {},
                                  [](Axis axis) { return std::min(axis.size, kFullVector); });
}

Axis take(std::vector<Axis>& axes, std::vector<Axis>::iterator chosen) {
  if (chosen == axes.end()) return kUnitAxis;
  const Axis axis = *chosen;
  axes.erase(chosen);
  return axis;
}

}  // namespace argred
