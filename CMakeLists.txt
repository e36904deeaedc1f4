cmake_minimum_required(VERSION 3.21)
project(leakwise LANGUAGES CXX)

option(LEAKWISE_PYTHON "Build the Python module" ON)
option(LEAKWISE_TESTS "Build the C++ kernel test" OFF)
option(LEAKWISE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation would let AVX code leak into the baseline.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "leakwise builds with GCC or Clang, not ${CMAKE_CXX_COMPILER_ID}. Set CXX to one of them.")
endif()
# The kernels name each fused multiply-add, so that a value rounds alike wherever it is computed.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno $<$<BOOL:${LEAKWISE_WERROR}>:-Werror>)

# GCC notes every ABI change since version 10.1, and no such type crosses the module's border.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
# By default GCC passes a pair of wide vectors through the stack.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=1024>)

if(LEAKWISE_PYTHON)
  find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python 3.14 REQUIRED COMPONENTS Interpreter)
endif()

function(find_python_package name variable)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    message(FATAL_ERROR "The build needs the Python package ${name}: ${Python_EXECUTABLE} -m pip install ${name}")
  endif()
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()

# The pythran wheel carries the xsimd and pocketfft headers.
find_python_package(pythran pythran_folder)

set(kernel_sources lane_fft lane_signals four_step signal_fft convert rms detrend frames product spectra windows inspect
  resample faults ranks steady_noise arrange hiss_frames hiss_summary table)
list(TRANSFORM kernel_sources REPLACE ".+" "cpp/kernels/\\0.cpp")
set(core_sources cpp/dispatch.cpp cpp/excess.cpp)

# Call this from the plainest instruction set up: of an inline function, the linker keeps the first copy it meets.
macro(add_kernels isa arch)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  set_target_properties(kernels_${isa} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(kernels_${isa} PRIVATE cpp)
  target_include_directories(kernels_${isa} SYSTEM PRIVATE "${pythran_folder}")
  target_compile_definitions(kernels_${isa} PRIVATE
    LEAKWISE_ISA=${isa} "LEAKWISE_ARCH=${arch}" pocketfft=pocketfft_${isa} POCKETFFT_NO_MULTITHREADING)
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  list(APPEND kernel_objects $<TARGET_OBJECTS:kernels_${isa}>)
  list(APPEND kernel_targets kernels_${isa})
endmacro()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_kernels(sse2 xsimd::sse2)
  add_kernels(avx2 xsimd::fma3<xsimd::avx2> -mavx2 -mfma)
  add_kernels(avx512 xsimd::avx512bw -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma)
  # By default GCC copies a vector in halves, and each whole load after that stalls: a third of the FFT's time.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    target_compile_options(kernels_avx2 PRIVATE -mmove-max=256 -mstore-max=256)
    target_compile_options(kernels_avx512 PRIVATE -mmove-max=512 -mstore-max=512)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  add_kernels(neon xsimd::neon64)
else()
  message(FATAL_ERROR "leakwise has kernels for x86-64 and 64-bit ARM, not for ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

if(LEAKWISE_PYTHON)
  find_python_package(pybind11 pybind11_folder)
  find_package(pybind11 CONFIG REQUIRED HINTS "${pybind11_folder}/share/cmake/pybind11")
  pybind11_add_module(_core NO_EXTRAS cpp/binding.cpp ${core_sources})
  target_link_libraries(_core PRIVATE ${kernel_objects})
  add_dependencies(_core ${kernel_targets})
  install(TARGETS _core DESTINATION leakwise)
  file(GLOB shipped_models CONFIGURE_DEPENDS models/*.onnx models/*.md)
  install(FILES ${shipped_models} DESTINATION leakwise/models)
endif()

if(LEAKWISE_TESTS)
  add_executable(kernel_test cpp/tests/kernel_test.cpp ${core_sources})
  target_include_directories(kernel_test PRIVATE cpp)
  target_link_libraries(kernel_test PRIVATE ${kernel_objects})
  add_dependencies(kernel_test ${kernel_targets})
endif()
