// Each kind of search in MLX's terms: its shapes, its batching, its gather and its primitive.
#pragma once

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "../argreduce/arg_reduce.h"
#include "../topk/topk.h"
#include "primitive.h"

namespace argred {

// What the searches have in common.
struct Search : ReducedAxes {
  Ordering ordering;
  bool with_values;

  bool operator==(const Search&) const = default;

  // Lengths are checked again here, because a shapeless trace replays without the Python checks.
  int64_t length(const mx::array& a) const {
    int64_t product = 1;
    for (int axis : axes) product *= a.shape(axis);
    if (product > INT32_MAX) {
      throw std::overflow_error("[mlx_argred] An index can address at most 2^31 - 1 elements.");
    }
    return product;
  }

  // The elements that `picks` point at along their last axis, from ops that MLX can differentiate.
  mx::array take(const mx::array& a, const mx::array& picks, mx::Stream s) const {
    std::vector<int> permutation = kept_axes(a);
    const int kept = int(permutation.size());
    permutation.insert(permutation.end(), axes.begin(), axes.end());
    const auto rows = mx::flatten(mx::transpose(a, permutation, s), kept, -1, s);
    return mx::take_along_axis(rows, mx::stop_gradient(picks, s), -1, s);
  }
};

// As ArgReduction in requests.py.
struct ArgReduction : Search {
  // mx.export_function finds primitives by name, so this must not be one of MLX's.
  static constexpr const char* kName = "mlx_argred.ArgReduction";

  bool keepdims;

  bool operator==(const ArgReduction&) const = default;

  mx::Shape result_shape(const mx::array& a) const {
    if (length(a) == 0) throw std::invalid_argument("[mlx_argred] Cannot reduce an empty axis.");
    return reduced_shape(a, keepdims);
  }

  int batch(int batch_axis) { return batch_reduction(batch_axis, keepdims); }

  mx::array gather(const mx::array& a, const mx::array& indices, mx::Stream s) const {
    if (axes.empty()) return a;
    const auto picks = mx::expand_dims(keepdims ? mx::squeeze(indices, axes, s) : indices, -1, s);
    const auto values = mx::squeeze(take(a, picks, s), -1, s);
    return keepdims ? mx::expand_dims(values, axes, s) : values;
  }

  // The work for the stream's thread.
  auto task(const Engine& engine, const mx::array& a, const mx::array&) const {
    return std::bind_front(arg_reduce, engine, ordering, layout_of(a, axes));
  }
};

// As TopK in requests.py. It has at least one axis.
struct TopK : Search {
  static constexpr const char* kName = "mlx_argred.TopK";

  int k;
  bool ties_last;
  bool sorted;

  bool operator==(const TopK&) const = default;

  mx::Shape result_shape(const mx::array& a) const {
    if (k > length(a)) {
      throw std::invalid_argument("[mlx_argred] k must be from 0 to " + std::to_string(length(a)) +
                                  " but got " + std::to_string(k) + ".");
    }
    mx::Shape shape = kept_shape(a);
    shape.insert(shape.begin() + axes[0], k);
    return shape;
  }

  int batch(int batch_axis) { return batch_axis - std::max(insert_axis(batch_axis) - 1, 0); }

  mx::array gather(const mx::array& a, const mx::array& indices, mx::Stream s) const {
    return mx::moveaxis(take(a, mx::moveaxis(indices, axes[0], -1, s), s), -1, axes[0], s);
  }

  auto task(const Engine& engine, const mx::array& a, const mx::array& indices,
            const int32_t* lengths = nullptr) const {
    const Selection selection = {k,       indices.strides(axes[0]), ties_last, sorted,
                                 lengths, a.dtype() == mx::bool_};
    return std::bind_front(top_k, engine, ordering, layout_of(a, axes, k), selection);
  }
};

// Its outputs are the indices and, if asked for, the values.
template <typename Request>
class SearchPrimitive : public RequestPrimitive<SearchPrimitive<Request>, Request> {
  using Base = RequestPrimitive<SearchPrimitive, Request>;
  using Base::engine_, Base::request_;

 public:
  using Base::Base;
  using Base::stream;

  static Arrays apply(const Engine& engine, const mx::array& a, Request search, mx::Stream s) {
    mx::Shape shape = search.result_shape(a);
    const bool with_values = search.with_values;
    // Outside a trace the shape is final, so values that are the input need no evaluation.
    const bool is_input = shape == a.shape() && search.has_unit_axes(a) && !tracing();
    auto primitive = std::make_shared<SearchPrimitive>(s, engine, std::move(search));
    if (!with_values) return {mx::array(std::move(shape), mx::uint32, std::move(primitive), {a})};
    Arrays results =
        mx::array::make_arrays({shape, shape}, {mx::uint32, a.dtype()}, primitive, {a});
    return {results[0], is_input ? a : results[1]};
  }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    if (outputs[0].size() != 0 && request_.has_unit_axes(inputs[0])) {
      share_zero(outputs[0]);
      if (request_.with_values) request_.share_elements(inputs[0], outputs[1]);
      return;
    }
    if (!this->allocate(outputs)) return;
    this->dispatch(inputs[0],
                   [task = request_.task(engine_, inputs[0], outputs[0]),
                    indices = outputs[0].data<uint32_t>(),
                    values = request_.with_values ? outputs[1].data<char>() : nullptr](
                       const void* input) mutable { std::move(task)(input, indices, values); });
  }

  // Only values reach these two rules, since the binding stops the gradient of indices.
  Arrays vjp(const Arrays& primals, const Arrays& cotangents, const std::vector<int>&,
             const Arrays& outputs) override {
    refuse_shapeless_derivative();
    const auto values = [&](const mx::array& a) {
      return request_.gather(a, outputs[0], stream());
    };
    const auto context = this->on_own_stream();
    return {mx::vjp(values, primals[0], cotangents.at(1)).second};
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents, const std::vector<int>&) override {
    refuse_shapeless_derivative();
    Request search = request_;
    search.with_values = false;
    const auto indices = apply(engine_, primals[0], std::move(search), stream())[0];
    return {mx::zeros_like(indices, stream()), request_.gather(tangents[0], indices, stream())};
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return std::vector<mx::Shape>(1 + request_.with_values, request_.result_shape(inputs[0]));
  }
};

template <typename Request>
Arrays start(const Engine& engine, const mx::array& a, Request search, mx::StreamOrDevice stream) {
  const mx::Stream s = mx::to_stream(stream);
  Arrays results = SearchPrimitive<Request>::apply(engine, a, std::move(search), s);
  results[0] = mx::stop_gradient(results[0], s);
  return results;
}

}  // namespace argred
