find_package(hwy 1.0.3 REQUIRED)

add_library(hcomm_simd STATIC float_kernels.cpp float_mode.cpp integer_kernels.cpp quantise.cpp
                              simd.cpp tiled_fold.cpp)
target_include_directories(hcomm_simd PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hcomm_simd PRIVATE hwy::hwy)
# Highway includes a source again for each SIMD target.
set_target_properties(hcomm_simd PROPERTIES UNITY_BUILD OFF)

# Every target costs a compilation of every kernel. SSSE3 serves only CPUs from before 2010, and the
# SVE targets have vectors of no fixed size, which the kernels could not keep in arrays.
target_compile_definitions(hcomm_simd PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

if(HCOMM_SANITIZE MATCHES fuzzer)
  # No fuzzer reaches the kernels, and Clang takes minutes to instrument them.
  target_compile_options(hcomm_simd PRIVATE -fno-sanitize=all)
elseif(NOT HCOMM_SANITIZE)
  # At -O2, GCC leaves the loops over a block's vectors rolled, and the block in memory.
  target_compile_options(hcomm_simd PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
endif()
