add_custom_target(mpi-tests)

function(add_c_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(mpi-tests ${name})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(add_c_library name)
  add_library(${name} SHARED ${ARGN})
  add_dependencies(mpi-tests ${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(add_mpi_test name)
  add_test(NAME mpi.${name} COMMAND ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endfunction()

function(skip_mpi_test name reason)
  add_mpi_test(${name} sh -c [[echo "skipped: $0" && exit 77]] "${reason}")
endfunction()

find_package(Threads REQUIRED)
add_c_program(hcomm-hook-test hook.c)
target_link_libraries(hcomm-hook-test PRIVATE hcomm)
add_mpi_test(hook hcomm-hook-test)

if(NOT TARGET hcomm_mpi OR NOT HCOMM_MPIRUN OR HCOMM_SANITIZE)
  skip_mpi_test(layer "it needs Open MPI or MPICH, and a build without sanitizers")
  return()
endif()

# Only its name matters, which is that of one of UCX's modules.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int Nothing;\n")
add_c_library(hcomm-gpu-module ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(hcomm-gpu-module PROPERTIES OUTPUT_NAME uct_rocm EXPORT_COMPILE_COMMANDS OFF)

# Tests `layer` with the MPI `vendor`, whose library is the target `mpi`. The launcher comes last.
function(test_layer vendor layer mpi fortran)
  set(compare ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh $<TARGET_FILE:${layer}> ${ARGN})
  set(plain hcomm-${vendor}-plain)
  add_c_program(${plain} buffers.c communicators.c early.c harness.c moves.c reductions.c)
  target_link_libraries(${plain} PRIVATE ${mpi})
  # MPICH never yields its core, so every call is slow once there are more ranks than cores.
  set(ranks $<IF:$<STREQUAL:${vendor},mpich>,2,3>)
  foreach(part calls communicators early threads)
    add_mpi_test(${vendor}.${part} ${compare} -n ${ranks} -- $<TARGET_FILE:${plain}> ${part})
  endforeach()
  set_tests_properties(mpi.${vendor}.early PROPERTIES ENVIRONMENT
    "OMPI_MCA_coll_tuned_use_dynamic_rules=1;OMPI_MCA_coll_tuned_bcast_algorithm=1")
  foreach(part calls communicators)
    add_mpi_test(${vendor}.${part}.long ${compare} -n 5 -- $<TARGET_FILE:${plain}> ${part})
  endforeach()
  # Without the layer, MPICH 4.0's default algorithm aborts in a large Reduce_scatter in place.
  set_tests_properties(mpi.${vendor}.calls.long PROPERTIES ENVIRONMENT
    MPIR_CVAR_REDUCE_SCATTER_INTRA_ALGORITHM=recursive_halving)
  add_mpi_test(${vendor}.huge.long ${compare} -n 2 -- $<TARGET_FILE:${plain}> huge)
  set_tests_properties(mpi.${vendor}.calls.long mpi.${vendor}.communicators.long
                       mpi.${vendor}.huge.long PROPERTIES LABELS long TIMEOUT 900)

  set(tool hcomm-${vendor}-tool)
  add_c_library(${tool} tool.c)
  target_link_libraries(${tool} PRIVATE ${mpi})
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh)
  set(tool-first ${script} $<TARGET_FILE:${tool}>:$<TARGET_FILE:${layer}> ${ARGN} -n 2 --)
  set(tool-last ${script} $<TARGET_FILE:${layer}>:$<TARGET_FILE:${tool}> ${ARGN} -n 2 --)
  foreach(order tool-first tool-last)
    add_mpi_test(${vendor}.${order} ${${order}} $<TARGET_FILE:${plain}> lifetimes)
  endforeach()

  set(counter hcomm-${vendor}-bcast-counter)
  set(arrivals hcomm-${vendor}-arrivals)
  add_c_library(${counter} bcast_counter.c)
  target_link_libraries(${counter} PRIVATE ${mpi})
  add_c_program(${arrivals} arrivals.c)
  target_link_libraries(${arrivals} PRIVATE ${layer} ${counter} ${mpi} m)
  add_mpi_test(${vendor}.arrivals ${ARGN} -n 2 $<TARGET_FILE:${arrivals}>)
  if(vendor STREQUAL openmpi)
    add_mpi_test(${vendor}.arrivals.three ${ARGN} -n 3 $<TARGET_FILE:${arrivals}>)
  endif()
  add_mpi_test(${vendor}.other-ipc ${ARGN} -n 2 $<TARGET_FILE:${arrivals}> ipc)

  set(gpu hcomm-${vendor}-gpu)
  add_c_program(${gpu} gpu.c)
  set_target_properties(${gpu} PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(${gpu} PRIVATE ${layer} ${mpi} ${CMAKE_DL_LIBS})
  add_mpi_test(${vendor}.gpu ${ARGN} -n 2 $<TARGET_FILE:${gpu}> $<TARGET_FILE:hcomm-gpu-module>)

  set(first hcomm-${vendor}-first-call)
  add_c_program(${first} first_call.c)
  set_target_properties(${first} PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(${first} PRIVATE ${layer} ${mpi} ${CMAKE_DL_LIBS})
  add_mpi_test(${vendor}.first-call ${ARGN} -n 2 $<TARGET_FILE:${first}>)

  # Open MPI 4 has no sessions. MPICH 4.0 has, but crashes if it starts again after it has ended.
  if(vendor STREQUAL mpich)
    set(sessions hcomm-${vendor}-sessions)
    add_c_program(${sessions} sessions.c)
    target_link_libraries(${sessions} PRIVATE ${layer} ${mpi})
    set_target_properties(${sessions} PROPERTIES EXPORT_COMPILE_COMMANDS ON)  # For the linter.
    foreach(steps ABab IAaF AIFa)
      add_mpi_test(${vendor}.sessions.${steps} ${ARGN} -n 2 $<TARGET_FILE:${sessions}> ${steps})
    endforeach()
  endif()

  set(faults hcomm-${vendor}-faults)
  add_c_program(${faults} faults.c)
  target_link_libraries(${faults} PRIVATE ${layer} hcomm ${mpi})
  add_mpi_test(${vendor}.faults ${ARGN} -n 2 $<TARGET_FILE:${faults}>)
  foreach(difference host network)
    add_mpi_test(${vendor}.other-${difference} ${ARGN} -n 2 $<TARGET_FILE:${faults}> ${difference})
    set_tests_properties(mpi.${vendor}.other-${difference} PROPERTIES
                         FAIL_REGULAR_EXPRESSION "leaving a communicator")  # It mustn't even try.
  endforeach()

  execute_process(COMMAND ${fortran} --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  foreach(standard F90 F08)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/hcomm-${vendor}-${standard})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/program.F90)
    if(failed)
      skip_mpi_test(${vendor}.${standard} "${fortran} doesn't work")
      continue()
    endif()
    add_custom_command(OUTPUT ${program} DEPENDS ${source}
                       COMMAND ${fortran} -w -D${standard} ${source} -o ${program})
    add_custom_target(${vendor}-${standard} ALL DEPENDS ${program})
    add_dependencies(mpi-tests ${vendor}-${standard})
    add_mpi_test(${vendor}.${standard} ${compare} -n 2 -- ${program})
    foreach(order tool-first tool-last)
      add_mpi_test(${vendor}.${standard}.${order} ${${order}} ${program})
    endforeach()
  endforeach()
endfunction()

string(REPLACE mpicc mpif90 fortran ${MPI_C_COMPILER})
test_layer(${HCOMM_MPI_VENDOR} hcomm_mpi MPI::MPI_C ${fortran} ${HCOMM_MPIRUN})

# Beside Open MPI, Debian may have MPICH too. It gets a layer of its own, just for these tests.
find_program(HCOMM_MPICH_RUN mpirun.mpich)
find_path(HCOMM_MPICH_INCLUDES mpich/mpi.h)
find_library(HCOMM_MPICH_LIBRARY mpich)
if(HCOMM_MPI_VENDOR STREQUAL openmpi)
  if(HCOMM_MPICH_RUN AND HCOMM_MPICH_INCLUDES AND HCOMM_MPICH_LIBRARY)
    set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # The linter has seen these files already.
    add_library(mpich INTERFACE IMPORTED)
    target_include_directories(mpich INTERFACE ${HCOMM_MPICH_INCLUDES}/mpich)
    target_link_libraries(mpich INTERFACE ${HCOMM_MPICH_LIBRARY})
    add_mpi_layer(hcomm_mpich mpich)
    set_target_properties(hcomm_mpich PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mpich)
    # The linter needs this one, since only MPICH has the large-count entry points.
    set_target_properties(hcomm_mpich PROPERTIES EXPORT_COMPILE_COMMANDS ON)
    test_layer(mpich hcomm_mpich mpich mpif90.mpich ${HCOMM_MPICH_RUN} ${HCOMM_MPICH_FLAGS})

    add_mpi_test(wrong-mpi env LD_PRELOAD=$<TARGET_FILE:hcomm_mpi> $<TARGET_FILE:hcomm-mpich-plain>)
    set_tests_properties(mpi.wrong-mpi PROPERTIES PASS_REGULAR_EXPRESSION
                         "built for Open MPI, but the program uses MPICH")
  else()
    skip_mpi_test(mpich "mpich and libmpich-dev are not installed")
  endif()
endif()

add_mpi_test(mpich5.long ${CMAKE_CURRENT_SOURCE_DIR}/sessions.sh ${CMAKE_CURRENT_BINARY_DIR}/mpich5
             $<TARGET_FILE:hcomm> ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} ${HCOMM_MPICH_FLAGS})
set_tests_properties(mpi.mpich5.long PROPERTIES LABELS long TIMEOUT 900)

# Debian's mpi4py is for the system's Python and for Open MPI.
execute_process(COMMAND /usr/bin/python3 -c "import mpi4py" RESULT_VARIABLE failed ERROR_QUIET)
if(failed OR NOT HCOMM_MPI_VENDOR STREQUAL openmpi)
  skip_mpi_test(mpi4py "it needs Open MPI and python3-mpi4py")
else()
  add_mpi_test(mpi4py ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh $<TARGET_FILE:hcomm_mpi> ${HCOMM_MPIRUN}
               -n 3 -- /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/program.py)
endif()
