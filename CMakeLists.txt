# The CPU extension, mlx_argred._backends.cpu._native. pip runs this through scikit-build-core.
cmake_minimum_required(VERSION 3.25)
project(mlx_argred LANGUAGES NONE)

# A missing toolchain is the one failure that an install survives.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(Python COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_Development.Module_FOUND)
  set(reason "The CPU extension needs a C++20 compiler and Python's headers.")
  if("$ENV{MLX_ARGRED_NATIVE}" STREQUAL "require")
    message(FATAL_ERROR "${reason}")
  endif()
  message(WARNING "${reason} Installing without it.")
  return()
endif()

# find_package(MLX) would ask for a CUDA toolkit beside MLX's CUDA wheel, and importing it a driver.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "
from importlib.metadata import distribution
mlx = distribution('mlx')
print(mlx.locate_file('mlx'), mlx.version, sep=';', end='')"
  OUTPUT_VARIABLE mlx COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT mlx mlx_root mlx_version)
find_library(mlx_library mlx PATHS "${mlx_root}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)

# Another nanobind than MLX's own would build and import, but not recognise an mx.array.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1...<3.2 CONFIG REQUIRED)

add_subdirectory(cpu)
nanobind_add_module(_native NB_STATIC NOMINSIZE NB_DOMAIN mlx cpu/binding/extension.cpp)
target_include_directories(_native SYSTEM PRIVATE "${mlx_root}/include")
target_link_libraries(_native PRIVATE argred_core "${mlx_library}")
if(APPLE)
  set_target_properties(_native PROPERTIES INSTALL_RPATH "@loader_path/../../../mlx/lib")
else()
  set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/../../../mlx/lib")
endif()

# A separate module, so that Python can compare releases without loading the binary.
file(WRITE "${CMAKE_BINARY_DIR}/_built_for.py" "MLX_VERSION = \"${mlx_version}\"\n")
install(TARGETS _native DESTINATION mlx_argred/_backends/cpu)
install(FILES "${CMAKE_BINARY_DIR}/_built_for.py" DESTINATION mlx_argred/_backends/cpu)
