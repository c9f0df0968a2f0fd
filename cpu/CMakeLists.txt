# The kernels and what drives them, as the library argred_core. It needs neither MLX nor Python.
cmake_minimum_required(VERSION 3.25)
project(argred_core LANGUAGES CXX)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# A switch that leaves out a reduction does not build.
add_compile_options(-Wall -Wextra -Werror=switch)
# A fused multiply-add rounds differently, and only some instruction sets have one.
add_compile_options(-ffp-contract=off)
find_package(Threads REQUIRED)

add_library(argred_core STATIC
  runtime/isa.cpp runtime/layout.cpp runtime/plan.cpp runtime/threads.cpp
  argreduce/arg_reduce.cpp reduce/reduce.cpp routing/route.cpp sampling/sample.cpp
  topk/plan.cpp topk/topk.cpp)
target_include_directories(argred_core INTERFACE .)
target_compile_features(argred_core PUBLIC cxx_std_20)
target_link_libraries(argred_core PUBLIC Threads::Threads)
target_compile_options(argred_core INTERFACE -Werror=switch)

function(add_isa name)
  add_library(argred_${name} OBJECT simd/table.cpp)
  target_compile_features(argred_${name} PRIVATE cxx_std_20)
  target_compile_definitions(argred_${name} PRIVATE ARGRED_ISA=${name} ARGRED_ISA_NAME="${name}")
  # Nothing reads the floating-point flags, and guarding them keeps selects out of vectors.
  target_compile_options(argred_${name} PRIVATE -fno-trapping-math ${ARGN})
  target_sources(argred_core PRIVATE $<TARGET_OBJECTS:argred_${name}>)
endfunction()

# Narrowest first: of an inline function that several objects define, the linker keeps the first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_isa(neon)
else()
  add_isa(baseline)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_isa(avx2 -mavx2 -mfma)
  add_isa(avx512 -mavx512bw -mavx512dq -mavx512vl)
endif()

add_executable(argred_check EXCLUDE_FROM_ALL ../tests/cpp/check.cpp)
target_link_libraries(argred_check PRIVATE argred_core)
