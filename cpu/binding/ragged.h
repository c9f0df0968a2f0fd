// The lazy MLX primitive of a top-k with a length for each row. Its transform rules are in
// _transforms/rules.py.
#pragma once

#include "searches.h"

namespace argred {

class RaggedTopKPrimitive : public CpuPrimitive {
 public:
  RaggedTopKPrimitive(mx::Stream stream, Engine engine, TopK top)
      : CpuPrimitive(stream, engine), top_(std::move(top)) {}

  // Neither `a` nor the results are empty.
  static Arrays apply(const Engine& engine, const mx::array& a, const mx::array& lengths,
                      const TopK& top, mx::Stream s) {
    const mx::Shape shape = top.result_shape(a);
    const Arrays inputs = {a, mx::contiguous(lengths, false, s)};
    auto primitive = std::make_shared<RaggedTopKPrimitive>(s, engine, top);
    if (!top.with_values) return {mx::array(shape, mx::uint32, std::move(primitive), inputs)};
    return mx::array::make_arrays({shape, shape}, {mx::uint32, a.dtype()}, primitive, inputs);
  }

  const char* name() const override { return "mlx_argred.RaggedTopK"; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    allocate(outputs);
    mx::cpu::get_command_encoder(stream()).dispatch(
        [task = top_.task(engine_, inputs[0], outputs[0], inputs[1].data<int32_t>()),
         input = inputs[0].data<char>(), indices = outputs[0].data<uint32_t>(),
         values = top_.with_values ? outputs[1].data<char>() : nullptr] {
          task(input, indices, values);
        });
  }

 private:
  TopK top_;
};

}  // namespace argred
