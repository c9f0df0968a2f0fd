// The router's lazy MLX primitive. Its transform rules are in _transforms/rules.py.
#pragma once

#include <vector>

#include "../routing/route.h"
#include "primitive.h"

namespace argred {

inline Format format_of(mx::Dtype dtype) {
  if (dtype == mx::float32) return Format::kFloat32;
  return dtype == mx::float16 ? Format::kFloat16 : Format::kBfloat16;
}

// Its inputs are the logits and any bias, and its outputs the experts and the weights.
class RoutePrimitive : public CpuPrimitive {
 public:
  RoutePrimitive(mx::Stream stream, Engine engine, Routing routing)
      : CpuPrimitive(stream, engine), routing_(routing) {}

  // Neither the logits nor the results are empty.
  static Arrays apply(const Engine& engine, const Arrays& arrays, Routing routing, mx::Dtype dtype,
                      mx::Stream s) {
    mx::Shape shape = arrays[0].shape();
    shape.back() = int(routing.k);
    return mx::array::make_arrays({shape, shape}, {mx::uint32, dtype},
                                  std::make_shared<RoutePrimitive>(s, engine, routing), arrays);
  }

  const char* name() const override { return "mlx_argred.Route"; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    allocate(outputs);
    std::vector<FloatRows> arrays;
    for (const mx::array& a : inputs) {
      arrays.push_back({a.data<char>(), format_of(a.dtype()), layout_of(a, {int(a.ndim()) - 1})});
    }
    mx::cpu::get_command_encoder(stream()).dispatch([engine = engine_, routing = routing_,
                                                     arrays = std::move(arrays),
                                                     experts = outputs[0].data<uint32_t>(),
                                                     weights = outputs[1].data<char>()] {
      route(engine, routing, arrays[0], arrays.size() > 1 ? &arrays[1] : nullptr, experts, weights);
    });
  }

 private:
  Routing routing_;
};

}  // namespace argred
