// What the extension relies on and MLX does not document. See _core/mlx_quirks.py for Python's.
#pragma once

#include "mlx/ops.h"

namespace argred {

// Whether any transform is tracing. MLX exports no such query, but an array with the tracer flag
// counts as a tracer only then. An op's input would not do, since an inner gradient clears its
// flag.
inline bool tracing() {
  mlx::core::array marked(0);
  marked.set_tracer(true);
  return marked.is_tracer();
}

// Whether that trace is shapeless. Only there does MLX broadcast arrays of the same shape.
inline bool tracing_shapeless() {
  const mlx::core::array a(0);
  return mlx::core::broadcast_arrays({a, a}, mlx::core::Device::cpu)[0].id() != a.id();
}

}  // namespace argred
