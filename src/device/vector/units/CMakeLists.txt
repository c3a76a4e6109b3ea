# Asking for 3.4 would refuse Eigen 5, and 3.4's package mishandles a range of major versions.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "hcomm needs Eigen 3.4 or later, but found ${Eigen3_VERSION} in ${Eigen3_DIR}")
endif()
find_package(hwy REQUIRED)

add_library(hcomm_vector_units STATIC arithmetic.cpp cast.cpp mmad.cpp product.cpp)
target_include_directories(hcomm_vector_units PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hcomm_vector_units PRIVATE hcomm_simd hwy::hwy Eigen3::Eigen)
# Highway includes a source again for each SIMD target.
set_target_properties(hcomm_vector_units PROPERTIES UNITY_BUILD OFF)
# The same SIMD targets and options as the device's other units.
target_compile_definitions(hcomm_vector_units PRIVATE
                           $<TARGET_PROPERTY:hcomm_simd,COMPILE_DEFINITIONS>)
target_compile_options(hcomm_vector_units PRIVATE $<TARGET_PROPERTY:hcomm_simd,COMPILE_OPTIONS>)

# The loops are short, and their speed would otherwise depend on where the linker puts them.
# Vectorising the scalar target's again would only add to the build's time.
set_source_files_properties(arithmetic.cpp PROPERTIES
                            COMPILE_OPTIONS "-falign-loops=64;-fno-tree-vectorize")

# Checking every inlined vector's scope and address takes minutes to compile. Accesses stay checked.
if(HCOMM_SANITIZE MATCHES address AND NOT HCOMM_SANITIZE MATCHES fuzzer)
  target_compile_options(hcomm_vector_units PRIVATE -fno-sanitize-address-use-after-scope
                         -fno-sanitize=null,alignment,pointer-overflow,object-size,vptr -g0)
endif()

# Eigen settles its instructions when it is compiled, so x86 gets a second copy, in namespaces of its
# own. It must be optimised, or it could lend an AVX2 build of some inline function to the rest.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT HCOMM_SANITIZE)
  add_library(hcomm_product_avx2 STATIC product.cpp)
  target_include_directories(hcomm_product_avx2 PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(hcomm_product_avx2 PRIVATE hcomm_simd Eigen3::Eigen)
  target_compile_options(hcomm_product_avx2 PRIVATE -O2 -mavx2 -mfma)
  target_compile_definitions(hcomm_product_avx2 PRIVATE HCOMM_PRODUCT_TARGET=avx2 Eigen=EigenAvx2)
  set_target_properties(hcomm_product_avx2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(hcomm_vector_units PRIVATE hcomm_product_avx2)
  set_source_files_properties(mmad.cpp PROPERTIES COMPILE_DEFINITIONS HCOMM_HAS_AVX2_PRODUCT)
endif()
