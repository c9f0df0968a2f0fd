// The axes that a request reduces, in MLX's terms: shapes, batching, and views of the input.
#pragma once

#include <algorithm>
#include <vector>

#include "../runtime/layout.h"
#include "mlx/ops.h"

namespace argred {

namespace mx = mlx::core;

inline Layout layout_of(const mx::array& a, const std::vector<int>& reduced_axes,
                        int64_t ranks = 1) {
  return make_layout({a.shape().data(), a.ndim()}, {a.strides().data(), a.ndim()}, reduced_axes,
                     ranks);
}

// Evaluates the indices into an axis of one element as a view of a single zero.
inline void share_zero(mx::array& indices) {
  const bool single = indices.size() == 1;
  indices.copy_shared_buffer(mx::array(0u), mx::Strides(indices.ndim(), 0), {true, single, single},
                             1);
}

// What every Request of requests.py has.
struct ReducedAxes {
  std::vector<int> axes;

  bool operator==(const ReducedAxes&) const = default;

  bool is_empty(const mx::array& a) const {
    return std::ranges::any_of(axes, [&](int axis) { return a.shape(axis) == 0; });
  }

  bool has_unit_axes(const mx::array& a) const {
    return std::ranges::all_of(axes, [&](int axis) { return a.shape(axis) == 1; });
  }

  // The strides that lay out `result` as `a` is, from which it differs only in those unit axes.
  mx::Strides strides_like(const mx::array& a, const mx::array& result) const {
    mx::Strides strides;
    for (int axis : kept_axes(a)) strides.push_back(a.strides(axis));
    for (size_t i = 0; strides.size() < result.ndim(); i++) {
      strides.insert(strides.begin() + axes[i], a.strides(axes[i]));
    }
    return strides;
  }

  void share_elements(const mx::array& a, mx::array& result) const {
    result.copy_shared_buffer(a, strides_like(a, result), a.flags(), a.data_size());
  }

  std::vector<int> kept_axes(const mx::array& a) const {
    std::vector<int> kept;
    for (int axis = 0; axis < int(a.ndim()); axis++) {
      if (!std::ranges::binary_search(axes, axis)) kept.push_back(axis);
    }
    return kept;
  }

  mx::Shape kept_shape(const mx::array& a) const {
    mx::Shape shape;
    for (int axis : kept_axes(a)) shape.push_back(a.shape(axis));
    return shape;
  }

  mx::Shape reduced_shape(const mx::array& a, bool keepdims) const {
    if (!keepdims) return kept_shape(a);
    mx::Shape shape = a.shape();
    for (int axis : axes) shape[axis] = 1;
    return shape;
  }

  // Makes room for a new axis, and returns how many of `axes` come before it.
  int insert_axis(int new_axis) {
    for (int& axis : axes) axis += axis >= new_axis;
    return int(std::ranges::lower_bound(axes, new_axis) - axes.begin());
  }

  // Adapts to an input with a new `batch_axis`, and returns that axis's place in the result.
  int batch_reduction(int batch_axis, bool keepdims) {
    const int before = insert_axis(batch_axis);
    return batch_axis - (keepdims ? 0 : before);
  }
};

}  // namespace argred
