// The sampler's lazy MLX primitive. Its transform rules are in _transforms/rules.py.
#pragma once

#include <vector>

#include "../sampling/sample.h"
#include "primitive.h"

namespace argred {

// Its outputs are the tokens and, if asked for, the logprobs.
class SamplePrimitive : public CpuPrimitive {
 public:
  SamplePrimitive(mx::Stream stream, Engine engine, Ordering ordering, Sampling sampling)
      : CpuPrimitive(stream, engine), ordering_(ordering), sampling_(sampling) {}

  // `arrays` are what Sampling of requests.py takes, and the logits are not empty.
  static Arrays apply(const Engine& engine, const Arrays& arrays, Ordering ordering,
                      Sampling sampling, bool with_logprobs, mx::Stream s) {
    mx::Shape rows = arrays[0].shape();
    rows.pop_back();
    auto primitive = std::make_shared<SamplePrimitive>(s, engine, ordering, sampling);
    if (!with_logprobs) return {mx::array(rows, mx::uint32, std::move(primitive), arrays)};
    return mx::array::make_arrays({rows, rows}, {mx::uint32, mx::float32}, primitive, arrays);
  }

  const char* name() const override { return "mlx_argred.Sample"; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    if (inputs[0].shape(-1) == 1 && outputs.size() == 1) return share_zero(outputs[0]);
    allocate(outputs);
    std::vector<Operand> operands;
    for (const mx::array& input : inputs) {
      std::vector<int> within_row;
      // Only the logits and the key have such an axis.
      if (operands.size() < 2) within_row.push_back(int(input.ndim()) - 1);
      operands.push_back({input.data<char>(), layout_of(input, within_row)});
    }
    // The inputs may not be computed until the task runs. MLX keeps their buffers alive that long.
    mx::cpu::get_command_encoder(stream()).dispatch(
        [engine = engine_, ordering = ordering_, sampling = sampling_,
         operands = std::move(operands), tokens = outputs[0].data<uint32_t>(),
         logprobs = outputs.size() > 1 ? outputs[1].data<float>() : nullptr] {
          sample(engine, ordering, sampling, operands, tokens, logprobs);
        });
  }

 private:
  Ordering ordering_;
  Sampling sampling_;
};

}  // namespace argred
