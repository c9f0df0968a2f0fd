// The reductions without indices in MLX's terms.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "../reduce/reduce.h"
#include "primitive.h"

namespace argred {

inline ReduceOp reduce_op_named(const std::string& name) {
  using enum ReduceOp;
  static const std::map<std::string, ReduceOp> ops = {
      {"sum", kSum}, {"prod", kProd}, {"mean", kMean},
      {"max", kMax}, {"min", kMin},   {"maxabs", kMaxAbs},
      {"any", kAny}, {"all", kAll},   {"logsumexp", kLogSumExp}};
  if (!ops.contains(name)) {
    throw std::invalid_argument("[mlx_argred] The CPU extension has no reduction " + name + ".");
  }
  return ops.at(name);
}

// As Reduction in requests.py.
struct Reduction : ReducedAxes {
  static constexpr const char* kName = "mlx_argred.Reduction";

  bool keepdims;
  Operation operation;
  mx::Dtype dtype;
  // Whether the Python checks have passed an empty axis. A shapeless trace replays without them.
  bool traced_empty;

  bool operator==(const Reduction&) const = default;

  mx::Shape result_shape(const mx::array& a) const {
    using enum ReduceOp;
    const bool needs_element =
        operation.op == kMax || operation.op == kMin || operation.op == kLogSumExp;
    if (needs_element && !traced_empty && is_empty(a)) {
      throw std::invalid_argument("[mlx_argred] Cannot reduce an empty axis.");
    }
    return reduced_shape(a, keepdims);
  }

  int batch(int batch_axis) { return batch_reduction(batch_axis, keepdims); }

  // Whether each result is its one element. Only evaluation may ask, since shapes change in a
  // trace.
  bool changes_nothing(const mx::array& a) const {
    using enum ReduceOp;
    const ReduceOp op = operation.op;
    const bool is_element = op == kSum || op == kProd || op == kMean || op == kMax || op == kMin ||
                            op == kLogSumExp ||
                            (op == kMaxAbs && operation.kind == ARGRED_UNSIGNED);
    return a.size() != 0 && a.dtype() == dtype && is_element && has_unit_axes(a);
  }

  // As by_formula in _core/reductions.py. The op's derivatives are those of this.
  mx::array formula(mx::array a, mx::Stream s) const {
    if (mx::issubdtype(dtype, mx::floating) && dtype != mx::float64) {
      a = mx::astype(a, mx::float32, s);
    }
    const auto reduced = [&] {
      // MLX refuses some ops on an empty array, where every derivative is zero.
      switch (a.size() ? operation.op : ReduceOp::kSum) {
        using enum ReduceOp;
        case kSum:
          return mx::sum(a, axes, keepdims, s);
        case kProd:
          return mx::prod(a, axes, keepdims, s);
        case kMean:
          return mx::mean(a, axes, keepdims, s);
        case kMax:
          return mx::max(a, axes, keepdims, s);
        case kMin:
          return mx::min(a, axes, keepdims, s);
        case kMaxAbs:
          return mx::max(mx::abs(a, s), axes, keepdims, s);
        case kAny:
          return mx::any(a, axes, keepdims, s);
        case kAll:
          return mx::all(a, axes, keepdims, s);
        case kLogSumExp:
          return mx::logsumexp(a, axes, keepdims, s);
      }
      __builtin_unreachable();
    };
    return mx::astype(reduced(), dtype, s);
  }
};

class ReducePrimitive : public RequestPrimitive<ReducePrimitive, Reduction> {
 public:
  using RequestPrimitive::RequestPrimitive;

  static Arrays apply(const Engine& engine, const mx::array& a, Reduction reduction, mx::Stream s) {
    mx::Shape shape = reduction.result_shape(a);
    const mx::Dtype dtype = reduction.dtype;
    auto primitive = std::make_shared<ReducePrimitive>(s, engine, std::move(reduction));
    return {mx::array(std::move(shape), dtype, std::move(primitive), {a})};
  }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    const mx::array& a = inputs[0];
    if (request_.changes_nothing(a)) return request_.share_elements(a, outputs[0]);
    if (request_.has_unit_axes(a) && fills_vectors(a)) return map(a, outputs[0]);
    if (!allocate(outputs)) return;
    const ReduceResults results = {outputs[0].data<char>(), int64_t(outputs[0].size()),
                                   int(outputs[0].itemsize())};
    if (a.size() == 0) {
      dispatch(a, [engine = engine_, operation = request_.operation, results](const void*) {
        reduce_nothing(engine, operation, results);
      });
    } else {
      dispatch(a, [engine = engine_, operation = request_.operation, results,
                   layout = layout_of(a, request_.axes)](const void* input) {
        reduce(engine, operation, layout, input, results);
      });
    }
  }

  Arrays vjp(const Arrays& primals, const Arrays& cotangents, const std::vector<int>&,
             const Arrays&) override {
    const auto context = on_own_stream();
    return {mx::vjp(formula(), primals[0], cotangents[0]).second};
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents, const std::vector<int>&) override {
    const auto context = on_own_stream();
    return {mx::jvp(formula(), primals[0], tangents[0]).second};
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {request_.result_shape(inputs[0])};
  }

 private:
  // Whether the elements fill the memory from the first one on, in any order, and a vector of it.
  static bool fills_vectors(const mx::array& a) {
    const int64_t count = a.size() ? a.data_size() : 0;
    return count >= kFullVector && a.flags().contiguous && layout_of(a, {}).end == count;
  }

  // Each result comes from one element, and is laid out as they are.
  void map(const mx::array& a, mx::array& result) {
    result.set_data(mx::allocator::malloc(a.data_size() * result.itemsize()), a.data_size(),
                    request_.strides_like(a, result), a.flags());
    const ReduceResults results = {result.data<char>(), int64_t(a.data_size()),
                                   int(result.itemsize())};
    dispatch(a, [engine = engine_, operation = request_.operation, results](const void* input) {
      reduce_singles(engine, operation, input, results);
    });
  }

  std::function<mx::array(const mx::array&)> formula() {
    refuse_shapeless_derivative();
    return [this](const mx::array& a) { return request_.formula(a, stream()); };
  }
};

inline Arrays start(const Engine& engine, const mx::array& a, Reduction reduction,
                    mx::StreamOrDevice stream) {
  const mx::Stream s = mx::to_stream(stream);
  const bool constant =
      reduction.operation.op == ReduceOp::kAny || reduction.operation.op == ReduceOp::kAll;
  reduction.traced_empty = reduction.is_empty(a);
  return ReducePrimitive::apply(engine, constant ? mx::stop_gradient(a, s) : a,
                                std::move(reduction), s);
}

}  // namespace argred
