set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Builds an example, and tests that it prints `expected` when hcomm-run starts `ranks` of it.
function(add_example source ranks expected)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hcomm)
  add_test(NAME example.${name} COMMAND hcomm-run -n ${ranks} $<TARGET_FILE:${name}>)
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected}
                       FAIL_REGULAR_EXPRESSION "hcomm-run:" TIMEOUT 60)
endfunction()

add_example(01_allreduce.c 4 "rank 3 of 4: the sum is 10\n")

# The same binary under the other launchers, held to this host's loopback.
find_program(HCOMM_OPENMPI_RUN mpirun.openmpi)
find_program(HCOMM_MPICH_RUN mpirun.mpich)
set(openmpi_flags --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo
                  --mca pml ob1 --mca btl self,vader)
function(add_launcher_test name)
  add_test(NAME example.${name} COMMAND ${ARGN} -n 3 $<TARGET_FILE:01_allreduce>)
  set_tests_properties(example.${name} PROPERTIES TIMEOUT 60
                       PASS_REGULAR_EXPRESSION "rank 2 of 3: the sum is 6\n")
endfunction()
if(HCOMM_OPENMPI_RUN)
  add_launcher_test(under_open_mpi ${HCOMM_OPENMPI_RUN} ${openmpi_flags})
endif()
if(HCOMM_MPICH_RUN)
  add_launcher_test(under_mpich ${HCOMM_MPICH_RUN} -launcher fork -hosts 127.0.0.1 -iface lo)
endif()
