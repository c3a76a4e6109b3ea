add_executable(hcomm-ccu-bench all_gather.cpp)
target_include_directories(hcomm-ccu-bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(hcomm-ccu-bench PRIVATE hcomm_bench_timer CLI11::CLI11)
