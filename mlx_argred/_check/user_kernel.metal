// A simdgroup a row of 32 floats, written as a user of kernel_header() would.
const uint32_t row = thread_position_in_grid.x / 32, lane = thread_index_in_simdgroup;
const float value = x[row * 32 + lane];

const float sum = argred_simd_sum(value), product = argred_simd_product(value);
const float largest = argred_simd_max(value), smallest = argred_simd_min(value);
const uint32_t largest_lane = argred_simd_argmax(value, lane);
const uint32_t smallest_lane = argred_simd_argmin(value, lane);

// Every lane has the results, so each row takes them from another.
if (lane == row % 32) {
  sums[row] = sum;
  products[row] = product;
  maxima[row] = largest;
  minima[row] = smallest;
  argmaxima[row] = largest_lane;
  argminima[row] = smallest_lane;
}
