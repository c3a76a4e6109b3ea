find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(device/simd)
add_subdirectory(tools)
