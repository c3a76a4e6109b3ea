add_library(hcomm_test_process STATIC process.cpp)
target_compile_definitions(hcomm_test_process INTERFACE HCOMM_RUN="$<TARGET_FILE:hcomm-run>")
target_link_libraries(hcomm_test_process INTERFACE GTest::gmock GTest::gtest_main)
add_dependencies(hcomm_test_process hcomm-run)
limit_optimisation(hcomm_test_process -O0)

add_executable(hcomm-run-test run_test.cpp)
target_include_directories(hcomm-run-test PRIVATE ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hcomm-run-test PRIVATE hcomm_test_process)
limit_optimisation(hcomm-run-test -O0)
add_google_tests(hcomm-run hcomm-run-test 120)

include(inspect.cmake)

if(HCOMM_BUILD_BENCH)
  find_package(nlohmann_json REQUIRED)

  add_library(hcomm-faulty MODULE faulty_library.cpp)
  target_link_libraries(hcomm-faulty PRIVATE hcomm ${CMAKE_DL_LIBS})
  set_target_properties(hcomm-faulty PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  add_executable(hcomm-bench-test bench_test.cpp)
  target_compile_definitions(hcomm-bench-test PRIVATE HCOMM_BENCH="$<TARGET_FILE:hcomm-bench>"
                                                      HCOMM_CCU_BENCH="$<TARGET_FILE:hcomm-ccu-bench>"
                                                      FAULTY_LIBRARY="$<TARGET_FILE:hcomm-faulty>")
  target_link_libraries(hcomm-bench-test PRIVATE hcomm_test_process nlohmann_json::nlohmann_json)
  if(HCOMM_MPIRUN)
    list(JOIN HCOMM_MPIRUN [[","]] words)
    target_compile_definitions(hcomm-bench-test PRIVATE "MPIRUN=\"${words}\"")
  else()
    add_skipped_test(hcomm-bench.BenchUnderMpi "it needs Open MPI or MPICH")
  endif()
  add_dependencies(hcomm-bench-test hcomm-bench hcomm-ccu-bench hcomm-faulty)
  limit_optimisation(hcomm-bench-test -O0)
  add_google_tests(hcomm-bench hcomm-bench-test 300)
else()
  add_skipped_test(hcomm-bench "HCOMM_BUILD_BENCH is off")
endif()
