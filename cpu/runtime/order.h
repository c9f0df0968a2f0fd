// The GPU kernels' definition of the order, compiled for the host.
#pragma once

#define ARGRED_FN inline __attribute__((always_inline))
#include "../../metal/common/order.h"
