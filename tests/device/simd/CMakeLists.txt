add_library(hcomm_test_reference STATIC ${PROJECT_SOURCE_DIR}/tests/support/reference.cpp)
target_include_directories(hcomm_test_reference
                           PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)

find_package(hwy REQUIRED)

add_executable(hcomm-simd-test dispatch_test.cpp harness.cpp layout_test.cpp numbers_test.cpp
                               quantise_test.cpp reference_test.cpp residual_test.cpp)
target_include_directories(hcomm-simd-test PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hcomm-simd-test PRIVATE hcomm_simd hcomm_vector_units hcomm_test_reference
                                              hwy::hwy GTest::gtest_main)
add_google_tests(simd hcomm-simd-test 900)
