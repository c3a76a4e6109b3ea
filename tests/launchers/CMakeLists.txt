add_executable(hcomm-launcher-sum sum.c)
target_link_libraries(hcomm-launcher-sum PRIVATE hcomm)
add_dependencies(hcomm-launcher-sum hcomm-run)
set_target_properties(hcomm-launcher-sum PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The MPI that the build uses, and any other that Debian has installed beside it.
set(environment HCOMM_RUN=$<TARGET_FILE:hcomm-run>)
foreach(vendor openmpi mpich)
  string(TOUPPER ${vendor} name)
  find_program(HCOMM_${name}_RUN mpirun.${vendor})
  if(HCOMM_MPI_VENDOR STREQUAL vendor)
    list(JOIN HCOMM_MPIRUN " " command)
  elseif(HCOMM_${name}_RUN AND HCOMM_${name}_FLAGS)
    string(JOIN " " command ${HCOMM_${name}_RUN} ${HCOMM_${name}_FLAGS})
  else()
    set(command "")
  endif()
  list(APPEND environment "${name}_RUN=${command}")
endforeach()

foreach(group hcomm-run torchrun slurm openmpi mpich both-mpis openmpi-pid-namespaces
              mpich-pid-namespaces user-namespaces mpi-user-namespaces two-users closed-streams)
  add_test(NAME launchers.${group} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launchers_test.sh
                                           $<TARGET_FILE:hcomm-launcher-sum> ${group})
  set_tests_properties(launchers.${group} PROPERTIES ENVIRONMENT "${environment}"
                                                     SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
