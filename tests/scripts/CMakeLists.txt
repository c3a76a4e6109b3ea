add_python_test(guards guards_test.py CMAKE=${CMAKE_COMMAND} CTEST=${CMAKE_CTEST_COMMAND}
                CXX=${CMAKE_CXX_COMPILER})

if(HCOMM_BUILD_TOOLS AND HCOMM_BUILD_BENCH)
  add_python_test(plot plot_test.py HCOMM_BUILD_DIR=${PROJECT_BINARY_DIR})
  add_python_test(race race_test.py HCOMM_BUILD_DIR=${PROJECT_BINARY_DIR}
                  MPI_VENDOR=${HCOMM_MPI_VENDOR} MPIEXEC=${MPIEXEC_EXECUTABLE})
else()
  add_skipped_test(plot "it needs the tools and the benchmarks")
  add_skipped_test(race "it needs the tools and the benchmarks")
endif()

add_test(NAME current-libraries COMMAND ${PROJECT_SOURCE_DIR}/scripts/current-libraries.sh)
set_tests_properties(current-libraries PROPERTIES LABELS long TIMEOUT 7200 SKIP_RETURN_CODE 77)
