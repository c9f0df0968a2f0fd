// The atomics that every Apple GPU has: 32 bits wide, and relaxed.

#pragma once

namespace metal {

enum memory_order { memory_order_relaxed };

template <typename T>
struct atomic {
  static_assert(__is_one_of<T, int, uint, float>, "not an atomic type on every Apple GPU");
  atomic() = default;
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  T __value;
};

// OpenCL has types of its own under these names.
#define atomic_int atomic_int_
#define atomic_uint atomic_uint_
#define atomic_float atomic_float_
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_float = atomic<float>;

// A thread runs undisturbed between barriers, so plain accesses are atomic. They are hidden from
// the sanitizer, and announced to the runtime as what they stand for.
#define __ATOMIC_FUNCTION(is_allowed)                                     \
  template <typename T, typename U = T, enable_if_t<is_allowed, int> = 0> \
  __attribute__((no_sanitize("kernel-address", "signed-integer-overflow")))

#define __ATOMIC_UPDATE(space, name, is_allowed, updated)                                 \
  __ATOMIC_FUNCTION(is_allowed)                                                           \
  T atomic_##name##_explicit(volatile space atomic<T>* object, U operand, memory_order) { \
    checker_atomic_load(ulong(object));                                                   \
    checker_atomic_store(ulong(object));                                                  \
    const T old = object->__value, value = T(operand);                                    \
    object->__value = updated;                                                            \
    return old;                                                                           \
  }

#define __ATOMICS(space, is_allowed)                                                    \
  __ATOMIC_FUNCTION(is_allowed)                                                         \
  T atomic_load_explicit(const volatile space atomic<T>* object, memory_order) {        \
    checker_atomic_load(ulong(object));                                                 \
    return object->__value;                                                             \
  }                                                                                     \
  __ATOMIC_FUNCTION(is_allowed)                                                         \
  void atomic_store_explicit(volatile space atomic<T>* object, U value, memory_order) { \
    checker_atomic_store(ulong(object));                                                \
    object->__value = T(value);                                                         \
  }                                                                                     \
  __ATOMIC_UPDATE(space, exchange, is_allowed, value)                                   \
  __ATOMIC_UPDATE(space, fetch_add, is_allowed, old + value)                            \
  __ATOMIC_UPDATE(space, fetch_sub, is_allowed, old - value)                            \
  __ATOMIC_UPDATE(space, fetch_max, is_integral_v<T>, max(old, value))                  \
  __ATOMIC_UPDATE(space, fetch_min, is_integral_v<T>, min(old, value))                  \
  __ATOMIC_UPDATE(space, fetch_and, is_integral_v<T>, (old & value))                    \
  __ATOMIC_UPDATE(space, fetch_or, is_integral_v<T>, (old | value))

__ATOMICS(device, true)
__ATOMICS(threadgroup, is_integral_v<T>)

}  // namespace metal
