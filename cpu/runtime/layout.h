// A strided array under a reduction, as the fewest axes that describe it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace argred {

// One element's place: in the input's memory, among the outputs, and among the elements that share
// its output, counted in row-major order.
struct Place {
  int64_t input = 0;
  int64_t output = 0;
  int64_t index = 0;

  bool operator==(const Place&) const = default;
  Place operator*(int64_t n) const { return {input * n, output * n, index * n}; }
  Place operator+(Place other) const {
    return {input + other.input, output + other.output, index + other.index};
  }
};

struct Axis {
  int64_t size;
  Place stride;

  bool reduced() const { return stride.output == 0; }
};

constexpr Axis kUnitAxis = {1, {.input = 1, .index = 1}};

struct Layout {
  std::vector<Axis> axes;  // closest in memory first, broadcast ones last, and none of size 1
  int64_t outputs;
  int64_t end;  // one past the highest input offset
};

// The layout of an array that is not empty. Strides are in elements. Each output has `ranks`
// results, on an axis in the place of the first reduced one, and output strides leave room for it.
Layout make_layout(std::span<const int> shape, std::span<const int64_t> strides,
                   std::span<const int> reduced_axes, int64_t ranks = 1);

// The place of element `number`, counting fastest along the first of `axes`.
Place place_of(const std::vector<Axis>& axes, int64_t number);

// The closest axis that fills a vector, or failing that the longest.
std::vector<Axis>::iterator roomiest(std::vector<Axis>& axes);

// Removes and returns `chosen`. The end stands for kUnitAxis.
Axis take(std::vector<Axis>& axes, std::vector<Axis>::iterator chosen);

}  // namespace argred
