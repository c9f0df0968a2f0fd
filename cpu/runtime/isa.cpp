#include "isa.h"

#include <stdexcept>
#include <string>

namespace argred {

// CMakeLists.txt compiles kernels/table.cpp under each name that suits the target.
extern const Isa avx512, avx2, neon, baseline;

std::vector<const Isa*> supported_isas() {
  std::vector<const Isa*> isas;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    isas.push_back(&avx512);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back(&avx2);
#endif
#if defined(__aarch64__)
  isas.push_back(&neon);
#else
  isas.push_back(&baseline);
#endif
  return isas;
}

const Isa& find_isa(std::string_view name) {
  std::string names;
  for (const Isa* isa : supported_isas()) {
    if (name == isa->name) return *isa;
    names += (names.empty() ? "" : ", ") + std::string(isa->name);
  }
  throw std::invalid_argument("[mlx_argred] This processor has no instruction set '" +
                              std::string(name) + "'. It has " + names + ".");
}

}  // namespace argred
