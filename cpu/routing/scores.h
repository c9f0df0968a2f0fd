// The kernels of router.h.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "../runtime/order.h"
#include "../simd/numbers.h"
#include "router.h"

namespace argred {
namespace {

ARGRED_FN Vector<float> widen_halves(Vector<uint32_t> bits, Format format) {
  return format == Format::kFloat16 ? widen_float16(bits) : Vector<float>(bits << 16);
}

ARGRED_FN uint16_t narrow_to_half(float number, Format format) {
  return format == Format::kFloat16 ? Float16Reader::round(number) : Bfloat16Reader::round(number);
}

void widen_floats(const void* elements, Format format, int64_t count, float* numbers) {
  if (format == Format::kFloat32)
    return void(std::memcpy(numbers, elements, count * sizeof(float)));
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const auto halves =
        load<Vector<uint16_t, kVectorBytes / 2>>(static_cast<const uint16_t*>(elements) + i);
    store(numbers + i, widen_halves(__builtin_convertvector(halves, Vector<uint32_t>), format));
  }
}

template <Format Half>
void round_to(int64_t count, float* numbers) {
  for (int64_t i = 0; i < count; i++)
    store(numbers + i, uint32_t(narrow_to_half(numbers[i], Half)));
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    store(numbers + i, widen_halves(load<Vector<uint32_t>>(numbers + i), Half));
  }
}

void round_all(Format format, int64_t count, float* numbers) {
  if (format == Format::kBfloat16) round_to<Format::kBfloat16>(count, numbers);
  if (format == Format::kFloat16) round_to<Format::kFloat16>(count, numbers);
}

// exp(x) for x up to 0. Unlike falling_exp, it goes on down through the subnormals to 0.
ARGRED_FN Vector<float> mass_of(Vector<float> x) {
  const auto tiny = x < -60.0f;
  const Vector<float> ones = Vector<float>{} + 1;
  return falling_exp<float>(tiny ? x + 60 : x) * (tiny ? ones * 8.75651076e-27f : ones);
}

// What follows the row in its last vector stays as it is.
void softmax(float* row, int64_t length, bool divides) {
  using V = Vector<float>;
  const auto within = [=](int64_t i) {
    return Vector<int32_t>(lane_numbers<uint32_t>()) < int32_t(length - i);
  };
  V top = V{} - INFINITY, mass = {};
  for (int64_t i = 0; i < length; i += kLanes<float>)
    top = within(i) ? greater_of(top, load<V>(row + i)) : top;
  const float best = greatest_lane<float>(top);
  for (int64_t i = 0; i < length; i += kLanes<float>) {
    const V logits = load<V>(row + i), some = mass_of(logits - best);
    mass += within(i) ? some : V{};
    store(row + i, within(i) ? some : logits);
  }
  const float inverse = divides ? 1 / sum_of_lanes<float>(mass) : 1;
  for (int64_t i = 0; i < length; i++) row[i] *= inverse;
}

void score_rows(const Routing& routing, int64_t rows, int64_t length, float* scores) {
  if (routing.score == Score::kSoftmax) {
    for (int64_t row = 0; row < rows; row++) softmax(scores + row * length, length, true);
  } else if (routing.score == Score::kSigmoid) {
    for (int64_t i = 0; i < rows * length; i += kLanes<float>) {
      const auto logits = load<Vector<float>>(scores + i);
      const auto mass = mass_of(logits < 0 ? logits : -logits), lower = mass / (1 + mass);
      store(scores + i, logits < 0 ? lower : 1 - lower);
    }
  }
  round_all(routing.score_format, rows * length, scores);
}

void add_bias(int64_t rows, int64_t length, const float* __restrict scores,
              const float* __restrict bias, float* __restrict choices) {
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < length; i++)
      choices[row * length + i] = scores[row * length + i] + bias[i];
  }
}

void make_keys(Format format, int64_t count, float* numbers, uint32_t* keys) {
  round_all(format, count, numbers);
  const auto order = argred_order<uint32_t>(ARGRED_FLOAT, 32, 8, true, false);
  for (int64_t i = 0; i < count; i += kLanes<uint32_t>) {
    store(keys + i, argred_key(order, load<Vector<uint32_t>>(numbers + i)) + 1);
  }
}

void weigh(const Routing& routing, int64_t rows, float* chosen, void* weights) {
  const auto rounded = [format = routing.step_format](float number) {
    if (format == Format::kFloat32) return number;
    return widen_halves(Vector<uint32_t>{narrow_to_half(number, format)}, format)[0];
  };
  const int64_t k = routing.k, count = rows * k;
  for (float* row = chosen; routing.normalize && row < chosen + count; row += k) {
    if (routing.score == Score::kChosenSoftmax) softmax(row, k, false);
    float total = 0;
    for (int64_t i = 0; i < k; i++) total += row[i];
    total = rounded(rounded(total) + rounded(routing.epsilon));
    for (int64_t i = 0; i < k; i++) row[i] /= total;
  }
  round_all(routing.step_format, count, chosen);
  const float scale = rounded(routing.scale);
  for (int64_t i = 0; i < count; i++) {
    if (routing.format == Format::kFloat32) {
      static_cast<float*>(weights)[i] = chosen[i] * scale;
    } else {
      static_cast<uint16_t*>(weights)[i] = narrow_to_half(chosen[i] * scale, routing.format);
    }
  }
}

}  // namespace
}  // namespace argred
