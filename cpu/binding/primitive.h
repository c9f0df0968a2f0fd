// The lazy MLX primitive of a search in searches.h, with its transform rules.
#pragma once

#include <stdexcept>
#include <vector>

#include "../engine.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/ops.h"
#include "mlx/primitives.h"
#include "mlx/transforms.h"

namespace argred {

namespace mx = mlx::core;

using Arrays = std::vector<mx::array>;

// Its outputs are the indices and, if asked for, the values.
template <typename Search>
class SearchPrimitive : public mx::Primitive {
 public:
  SearchPrimitive(mx::Stream stream, Engine engine, Search search)
      : Primitive(stream), engine_(engine), search_(std::move(search)) {}

  static Arrays apply(const Engine& engine, const mx::array& a, Search search, mx::Stream s) {
    mx::Shape shape = search.result_shape(a);
    const bool with_values = search.with_values;
    auto primitive = std::make_shared<SearchPrimitive>(s, engine, std::move(search));
    if (!with_values) return {mx::array(std::move(shape), mx::uint32, std::move(primitive), {a})};
    return mx::array::make_arrays({shape, shape}, {mx::uint32, a.dtype()}, primitive, {a});
  }

  const char* name() const override { return Search::kName; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    for (auto& output : outputs) output.set_data(mx::allocator::malloc(output.nbytes()));
    if (outputs[0].size() == 0) return;
    // The input may not be computed until the task runs. MLX keeps its buffer alive that long.
    mx::cpu::get_command_encoder(stream()).dispatch(
        [task = search_.task(engine_, inputs[0], outputs[0]),
         input = mx::array::unsafe_weak_copy(inputs[0]), indices = outputs[0].data<uint32_t>(),
         values = search_.with_values ? outputs[1].data<char>() : nullptr]() mutable {
          std::move(task)(input.data<char>(), indices, values);
        });
  }

  void eval_gpu(const Arrays&, Arrays&) override {
    throw std::invalid_argument("[mlx_argred] The CPU backend cannot run on a GPU stream.");
  }

  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    Search batched = search_;
    const int result_axis = axes[0] < 0 ? axes[0] : batched.batch(axes[0]);
    Arrays results = apply(engine_, inputs[0], std::move(batched), stream());
    return {results, std::vector<int>(results.size(), result_axis)};
  }

  // Only values reach these two rules, since the binding stops the gradient of indices.
  Arrays vjp(const Arrays& primals, const Arrays& cotangents, const std::vector<int>&,
             const Arrays& outputs) override {
    const auto values = [&](const mx::array& a) { return search_.gather(a, outputs[0], stream()); };
    return {mx::vjp(values, primals[0], cotangents.at(1)).second};
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents, const std::vector<int>&) override {
    Search search = search_;
    search.with_values = false;
    const auto indices = apply(engine_, primals[0], std::move(search), stream())[0];
    return {mx::zeros_like(indices, stream()), search_.gather(tangents[0], indices, stream())};
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return std::vector<mx::Shape>(1 + search_.with_values, search_.result_shape(inputs[0]));
  }

  bool is_equivalent(const Primitive& other) const override {
    return search_ == static_cast<const SearchPrimitive&>(other).search_;
  }

 private:
  Engine engine_;
  Search search_;
};

template <typename Search>
Arrays start(const Engine& engine, const mx::array& a, Search search, mx::StreamOrDevice stream) {
  const mx::Stream s = mx::to_stream(stream);
  Arrays results = SearchPrimitive<Search>::apply(engine, a, std::move(search), s);
  results[0] = mx::stop_gradient(results[0], s);
  return results;
}

}  // namespace argred
