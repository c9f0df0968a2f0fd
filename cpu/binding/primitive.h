// What our lazy MLX primitives share.
#pragma once

#include <stdexcept>
#include <vector>

#include "../runtime/engine.h"
#include "axes.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/ops.h"
#include "mlx/primitives.h"
#include "mlx/transforms.h"
#include "mlx/utils.h"
#include "mlx_quirks.h"

namespace argred {

using Arrays = std::vector<mx::array>;

// MLX's derivatives keep the traced shape, whatever they are replayed on.
inline void refuse_shapeless_derivative() {
  if (!tracing_shapeless()) return;
  throw std::invalid_argument(
      "[mlx_argred] A derivative of this op cannot be compiled as shapeless.");
}

class CpuPrimitive : public mx::Primitive {
 public:
  CpuPrimitive(mx::Stream stream, Engine engine) : Primitive(stream), engine_(engine) {}

  void eval_gpu(const Arrays&, Arrays&) override {
    throw std::invalid_argument("[mlx_argred] The CPU backend cannot run on a GPU stream.");
  }

 protected:
  // Returns whether there is anything to write.
  static bool allocate(Arrays& outputs) {
    for (auto& output : outputs) output.set_data(mx::allocator::malloc(output.nbytes()));
    return outputs[0].size() != 0;
  }

  // `mx::vjp` and `mx::jvp` copy their input on the default stream, which may lack its dtype.
  mx::StreamContext on_own_stream() { return mx::StreamContext(stream()); }

  Engine engine_;
};

// That of a request on one array. `Derived::apply` adds it to the graph.
template <typename Derived, typename Request>
class RequestPrimitive : public CpuPrimitive {
 public:
  RequestPrimitive(mx::Stream stream, Engine engine, Request request)
      : CpuPrimitive(stream, engine), request_(std::move(request)) {}

  const char* name() const override { return Request::kName; }

  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    Request batched = request_;
    const int result_axis = axes[0] < 0 ? axes[0] : batched.batch(axes[0]);
    Arrays results = Derived::apply(engine_, inputs[0], std::move(batched), stream());
    return {results, std::vector<int>(results.size(), result_axis)};
  }

  bool is_equivalent(const Primitive& other) const override {
    return request_ == static_cast<const RequestPrimitive&>(other).request_;
  }

 protected:
  // The input may not be computed until the task runs. MLX keeps its buffer alive that long.
  template <typename Task>
  void dispatch(const mx::array& a, Task task) {
    mx::cpu::get_command_encoder(stream()).dispatch(
        [task = std::move(task), input = mx::array::unsafe_weak_copy(a)]() mutable {
          task(input.size() ? input.data<char>() : nullptr);
        });
  }

  Request request_;
};

}  // namespace argred
