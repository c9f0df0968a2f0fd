// Metal's keywords, scalar and vector types and type traits, in C++ for OpenCL.

#pragma once
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// `constant` and `kernel` are keywords in both languages.
#define device __global
#define threadgroup __local
#define thread __private

// Reserved in Metal only.
#define vertex __kernel
#define fragment __kernel

// Reserved in OpenCL only.
#define generic generic_
#define global global_
#define local local_
#define pipe pipe_
#define read_only read_only_
#define read_write read_write_
#define write_only write_only_

#define METAL_FUNC inline

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = uchar;
using uint16_t = ushort;
using uint32_t = uint;
using uint64_t = ulong;
using size_t = ulong;
using ptrdiff_t = long;
using uintptr_t = ulong;
using intptr_t = long;
using bfloat = __bf16;

namespace metal {

template <bool Condition, typename T = void>
struct enable_if {};
template <typename T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, typename T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <bool Condition, typename Then, typename Else>
using conditional_t = __type_pack_element<Condition, Else, Then>;

template <typename A, typename B>
constexpr constant bool is_same_v = __is_same(A, B);
template <typename From, typename To>
constexpr constant bool is_convertible_v = __is_convertible_to(From, To);
template <typename T>
constexpr constant bool is_integral_v = __is_integral(T);
template <typename T>
constexpr constant bool is_floating_point_v = __is_floating_point(T);
template <typename T>
constexpr constant bool is_signed_v = __is_signed(T);

template <typename T, typename... Options>
constexpr constant bool __is_one_of = (is_same_v<T, Options> || ...);

// OpenCL also has vectors of 8 and 16, which Metal reserves.
template <typename T, int N>
using vec = T __attribute__((ext_vector_type(N >= 2 && N <= 4 ? N : 0)));

template <typename T, int N>
struct packed_vec {
  T __elements[N];

  T operator[](int i) const { return __elements[i]; }

  operator vec<T, N>() const {
    vec<T, N> unpacked;
    for (int i = 0; i < N; i++) unpacked[i] = __elements[i];
    return unpacked;
  }
};

struct os_log;

}  // namespace metal

#define __VECTORS_OF(T)                          \
  using T##2 = metal::vec<T, 2>;                 \
  using T##3 = metal::vec<T, 3>;                 \
  using T##4 = metal::vec<T, 4>;                 \
  using packed_##T##2 = metal::packed_vec<T, 2>; \
  using packed_##T##3 = metal::packed_vec<T, 3>; \
  using packed_##T##4 = metal::packed_vec<T, 4>

__VECTORS_OF(char);
__VECTORS_OF(uchar);
__VECTORS_OF(short);
__VECTORS_OF(ushort);
__VECTORS_OF(int);
__VECTORS_OF(uint);
__VECTORS_OF(long);
__VECTORS_OF(ulong);
__VECTORS_OF(half);
__VECTORS_OF(bfloat);
__VECTORS_OF(float);

// OpenCL's vectors have no constructors, so translate.py turns `uint4(...)` into a call of this.
template <typename Vector, typename First, typename... Rest>
constexpr Vector __make_vector(First first, Rest... rest) {
  using Element = __remove_cvref(decltype(Vector{}[0]));
  if constexpr (sizeof...(Rest) > 0) {
    return Vector{Element(first), Element(rest)...};
  } else if constexpr (__is_arithmetic(First)) {
    return Vector(Element(first));
  } else if constexpr (__is_class(First)) {
    return first;
  } else {
    return __builtin_convertvector(first, Vector);
  }
}

template <typename To, typename From>
constexpr To as_type(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs types of the same size");
  static_assert(!__is_class(To) && !__is_class(From), "as_type needs scalars or vectors");
  return __builtin_bit_cast(To, value);
}
