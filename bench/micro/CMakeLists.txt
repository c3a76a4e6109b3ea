find_package(benchmark REQUIRED)

add_executable(hcomm-microbench fold_benchmark.cpp)
target_link_libraries(hcomm-microbench PRIVATE hcomm_simd benchmark::benchmark_main)
