// `penalize` as one lazy MLX primitive. Its transform rules are in penalties.py.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "primitive.h"

namespace argred {

// Its inputs are the logits, the uint32 history and then PENALTY_SETTINGS of requests.py, each with
// one value or one a row. All are contiguous, and none is empty.
class PenalizePrimitive : public CpuPrimitive {
 public:
  using CpuPrimitive::CpuPrimitive;

  static Arrays apply(const Engine& engine, Arrays arrays, mx::Stream s) {
    for (mx::array& a : arrays) {
      if (a.ndim() > 0) a = mx::contiguous(a, false, s);
    }
    return {mx::array(arrays[0].shape(), arrays[0].dtype(),
                      std::make_shared<PenalizePrimitive>(s, engine), arrays)};
  }

  const char* name() const override { return "mlx_argred.Penalize"; }

  void eval_cpu(const Arrays& inputs, Arrays& outputs) override {
    allocate(outputs);
    Job job = {.logits = inputs[0].data<char>(),
               .history = inputs[1].data<uint32_t>(),
               .results = outputs[0].data<char>(),
               .length = inputs[0].shape(-1),
               .places = inputs[1].shape(-1),
               .settings = {}};
    for (size_t i = 2; i < inputs.size(); i++)
      job.settings.push_back({inputs[i].data<uint32_t>(), inputs[i].size() > 1});
    const mx::Dtype dtype = inputs[0].dtype();
    const auto run = dtype == mx::float16    ? penalize<mx::float16_t>
                     : dtype == mx::bfloat16 ? penalize<mx::bfloat16_t>
                     : dtype == mx::float32  ? penalize<float>
                                             : penalize<double>;
    const int64_t rows = inputs[0].size() / job.length;
    const int threads =
        engine_.budget.threads_for(double(inputs[0].nbytes()) + kPlaceCostBytes * inputs[1].size());
    mx::cpu::get_command_encoder(stream()).dispatch([=] {
      parallel_for(rows, threads, [&](int64_t begin, int64_t end) { run(job, begin, end); });
    });
  }

 private:
  // Sorting a place of the history takes about as long as copying this many bytes.
  static constexpr int64_t kPlaceCostBytes = 256;

  struct Setting {
    const uint32_t* values;
    bool per_row;

    template <typename T>
    T at(int64_t row) const {
      return load<T>(values + row * per_row);
    }
  };

  struct Job {
    const char* logits;
    const uint32_t* history;
    char* results;
    int64_t length, places;
    std::vector<Setting> settings;
  };

  template <typename Logit>
  static void penalize(const Job& job, int64_t begin, int64_t end) {
    using Number = std::conditional_t<sizeof(Logit) == 8, double, float>;
    std::vector<std::pair<uint32_t, uint32_t>> seen;  // a token, and how many places follow it
    for (int64_t row = begin; row < end; row++) {
      Logit* const results = reinterpret_cast<Logit*>(job.results) + row * job.length;
      std::memcpy(static_cast<void*>(results), job.logits + row * job.length * sizeof(Logit),
                  job.length * sizeof(Logit));
      seen.clear();
      for (int64_t place = 0; place < job.places; place++) {
        const auto token = load<uint32_t>(job.history + row * job.places + place);
        if (token < job.length) seen.emplace_back(token, job.places - 1 - place);
      }
      std::ranges::sort(seen);
      const auto penalty = [&](int kind) { return Number(job.settings[kind].at<float>(row)); };
      // Less 1, a window of 0 or below wraps around to one that holds every place.
      const auto oldest = [&](int kind) { return job.settings[3 + kind].at<uint32_t>(row) - 1; };
      for (auto next = seen.begin(); next != seen.end();) {
        const auto [token, age] = *next;
        int64_t count = 0;
        for (; next != seen.end() && next->first == token; next++)
          count += next->second <= oldest(2);
        Number logit = results[token];
        if (age <= oldest(0)) logit = logit < 0 ? logit * penalty(0) : logit / penalty(0);
        if (age <= oldest(1)) logit -= penalty(1);
        results[token] = Logit(count ? logit - count * penalty(2) : logit);
      }
    }
  }
};

}  // namespace argred
