add_library(hcomm_test_reference STATIC ${PROJECT_SOURCE_DIR}/tests/support/reference.cpp)
target_include_directories(hcomm_test_reference
                           PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
