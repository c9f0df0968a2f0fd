// Takes the place of MLX's default headers when we compile a kernel ourselves. It declares only the
// types in the signature that MLX writes, with the same layout.

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;

// Kernels read and write these only as bits.
struct __half {
  uint16_t bits;
};
struct __nv_bfloat16 {
  uint16_t bits;
};

namespace cooperative_groups {}

namespace mlx::core::cu {

template <typename Number>
struct PerAxis {
  Number numbers[ARGRED_MAX_RANK];
  const Number& operator[](int axis) const { return numbers[axis]; }
};
typedef PerAxis<int32_t> Shape;
typedef PerAxis<int64_t> Strides;

}  // namespace mlx::core::cu
