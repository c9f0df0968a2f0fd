// The MLX primitives and their Python binding. No other file knows MLX or Python.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "arg_reduce.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/ops.h"
#include "mlx/primitives.h"
#include "mlx/transforms.h"

namespace mx = mlx::core;
namespace nb = nanobind;

namespace argred {
namespace {

using Arrays = std::vector<mx::array>;

Layout layout_of(const mx::array& a, const std::vector<int>& reduced_axes) {
  return make_layout({a.shape().data(), a.ndim()}, {a.strides().data(), a.ndim()}, reduced_axes);
}

// As ArgReduction in base.py.
struct Reduction {
  std::vector<int> axes;
  bool keepdims;
  Ordering ordering;
  bool with_values;

  bool operator==(const Reduction&) const = default;

  bool reduces(int axis) const { return std::ranges::binary_search(axes, axis); }

  // It checks the length again, because a shapeless trace replays without the Python checks.
  mx::Shape result_shape(const mx::array& a) const {
    mx::Shape shape;
    int64_t length = 1;
    for (int axis = 0; axis < int(a.ndim()); axis++) {
      if (!reduces(axis)) {
        shape.push_back(a.shape(axis));
        continue;
      }
      if (keepdims) shape.push_back(1);
      length *= a.shape(axis);
    }
    if (length == 0) throw std::invalid_argument("[mlx_argred] Cannot reduce an empty axis.");
    if (length > INT32_MAX) {
      throw std::overflow_error("[mlx_argred] An index can address at most 2^31 - 1 elements.");
    }
    return shape;
  }

  // The elements of `a` that `indices` point at, from ops that MLX can differentiate.
  mx::array gather(const mx::array& a, const mx::array& indices, mx::Stream s) const {
    if (axes.empty()) return a;
    std::vector<int> permutation;
    for (int axis = 0; axis < int(a.ndim()); axis++) {
      if (!reduces(axis)) permutation.push_back(axis);
    }
    const int kept = int(permutation.size());
    permutation.insert(permutation.end(), axes.begin(), axes.end());
    const auto rows = mx::flatten(mx::transpose(a, permutation, s), kept, -1, s);
    const auto picks = mx::expand_dims(keepdims ? mx::squeeze(indices, axes, s) : indices, -1, s);
    const auto values =
        mx::squeeze(mx::take_along_axis(rows, mx::stop_gradient(picks, s), -1, s), -1, s);
    return keepdims ? mx::expand_dims(values, axes, s) : values;
  }
};

// Its outputs are the indices and, if asked for, the values.
class ArgSearch : public mx::Primitive {
 public:
  ArgSearch(mx::Stream stream, Engine engine, Reduction reduction)
      : Primitive(stream), engine_(engine), reduction_(std::move(reduction)) {}

  static Arrays apply(const Engine& engine, const mx::array& a, Reduction reduction, mx::Stream s) {
    mx::Shape shape = reduction.result_shape(a);
    const bool with_values = reduction.with_values;
    auto primitive = std::make_shared<ArgSearch>(s, engine, std::move(reduction));
    if (!with_values) return {mx::array(std::move(shape), mx::uint32, std::move(primitive), {a})};
    return mx::array::make_arrays({shape, shape}, {mx::uint32, a.dtype()}, primitive, {a});
  }

  // mx.export_function finds primitives by name, so this must not be one of MLX's.
  const char* name() const override { return "mlx_argred.ArgSearch"; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    for (auto& output : outputs) output.set_data(mx::allocator::malloc(output.nbytes()));
    if (outputs[0].size() == 0) return;
    // The input may not be computed until the task runs. MLX keeps its buffer alive that long.
    mx::cpu::get_command_encoder(stream()).dispatch(
        [engine = engine_, ordering = reduction_.ordering,
         layout = layout_of(inputs[0], reduction_.axes),
         input = mx::array::unsafe_weak_copy(inputs[0]), indices = outputs[0].data<uint32_t>(),
         values = reduction_.with_values ? outputs[1].data<char>() : nullptr]() mutable {
          arg_reduce(engine, ordering, std::move(layout), input.data<char>(), indices, values);
        });
  }

  void eval_gpu(const Arrays&, Arrays&) override {
    throw std::invalid_argument("[mlx_argred] The CPU backend cannot run on a GPU stream.");
  }

  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    const int batch_axis = axes[0];
    Reduction batched = reduction_;
    int result_axis = batch_axis;
    if (batch_axis >= 0) {
      for (int& axis : batched.axes) {
        if (axis >= batch_axis) {
          axis++;
        } else if (!batched.keepdims) {
          result_axis--;
        }
      }
    }
    Arrays results = apply(engine_, inputs[0], std::move(batched), stream());
    return {results, std::vector<int>(results.size(), result_axis)};
  }

  // Only values reach these two rules, since the binding stops the gradient of indices.
  Arrays vjp(const Arrays& primals, const Arrays& cotangents, const std::vector<int>&,
             const Arrays& outputs) override {
    const auto values = [&](const mx::array& a) {
      return reduction_.gather(a, outputs[0], stream());
    };
    return {mx::vjp(values, primals[0], cotangents.at(1)).second};
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents, const std::vector<int>&) override {
    Reduction search = reduction_;
    search.with_values = false;
    const auto indices = apply(engine_, primals[0], std::move(search), stream())[0];
    return {mx::zeros_like(indices, stream()), reduction_.gather(tangents[0], indices, stream())};
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return std::vector<mx::Shape>(1 + reduction_.with_values, reduction_.result_shape(inputs[0]));
  }

  bool is_equivalent(const Primitive& other) const override {
    return reduction_ == static_cast<const ArgSearch&>(other).reduction_;
  }

 private:
  Engine engine_;
  Reduction reduction_;
};

// The tuples are Format of formats.py, and Order and ArgReduction of base.py.
using FormatTuple = std::tuple<int, int, int>;
using ReductionTuple = std::tuple<std::vector<int>, bool, std::tuple<bool, bool>, bool>;

Arrays bind_arg_reduce(const Engine& engine, const mx::array& a, FormatTuple format,
                       ReductionTuple request, mx::StreamOrDevice stream) {
  const auto [kind, width, exponent] = format;
  auto& [axes, keepdims, order, with_values] = request;
  const auto [largest, skip_nan] = order;
  const Ordering ordering = {ArgredKind(kind), width, exponent, largest, skip_nan};
  const mx::Stream s = mx::to_stream(stream);
  Arrays results =
      ArgSearch::apply(engine, a, {std::move(axes), keepdims, ordering, with_values}, s);
  results[0] = mx::stop_gradient(results[0], s);
  return results;
}

}  // namespace
}  // namespace argred

NB_MODULE(_native, m) {
  using namespace argred;
  using namespace nb::literals;

  m.def("isas", [] {
    std::vector<std::string_view> names;
    for (const Isa* isa : supported_isas()) names.push_back(isa->name);
    return names;
  });

  nb::class_<Engine>(m, "Engine")
      .def(
          "__init__",
          [](Engine* self, std::string_view isa, int threads, int64_t bytes_per_thread) {
            new (self) Engine{&find_isa(isa), {threads, bytes_per_thread}};
          },
          "isa"_a, "threads"_a, "bytes_per_thread"_a = kBytesPerThread)
      .def_prop_ro("isa", [](const Engine& self) { return self.isa->name; })
      .def_prop_ro("threads", [](const Engine& self) { return self.budget.threads; })
      .def("arg_reduce", bind_arg_reduce, "a"_a, "format"_a, "reduction"_a, "stream"_a.none());
}
