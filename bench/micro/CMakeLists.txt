find_package(benchmark REQUIRED)

add_executable(hcomm-microbench engine_benchmark.cpp fold_benchmark.cpp)
target_link_libraries(hcomm-microbench PRIVATE hcomm hcomm_simd benchmark::benchmark_main)
