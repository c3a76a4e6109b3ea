add_custom_target(mpi-tests)

function(add_c_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(mpi-tests ${name})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

function(add_mpi_test name)
  add_test(NAME mpi.${name} COMMAND ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES TIMEOUT 120 SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

function(skip_mpi_test name reason)
  add_mpi_test(${name} ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
endfunction()

find_package(Threads REQUIRED)
add_c_program(hcomm-hook-test hook.c)
target_link_libraries(hcomm-hook-test PRIVATE hcomm)
add_mpi_test(hook hcomm-hook-test)

if(NOT TARGET hcomm_mpi OR NOT HCOMM_MPIRUN OR HCOMM_SANITIZE)
  skip_mpi_test(layer "it needs Open MPI or MPICH, and a build without sanitizers")
  return()
endif()

# Tests `layer` with the MPI `flavour`, whose library is the target `mpi`. The launcher comes last.
function(test_layer flavour layer mpi fortran)
  set(compare ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh $<TARGET_FILE:${layer}> ${ARGN})
  set(plain hcomm-${flavour}-plain)
  add_c_program(${plain} buffers.c communicators.c harness.c moves.c reductions.c)
  target_link_libraries(${plain} PRIVATE ${mpi})
  # MPICH never yields its core, so every call is slow once there are more ranks than cores.
  set(ranks $<IF:$<STREQUAL:${flavour},mpich>,2,3>)
  foreach(part calls communicators threads)
    add_mpi_test(${flavour}.${part} ${compare} -n ${ranks} -- $<TARGET_FILE:${plain}> ${part})
  endforeach()
  foreach(part calls communicators)
    add_mpi_test(${flavour}.${part}.long ${compare} -n 5 -- $<TARGET_FILE:${plain}> ${part})
  endforeach()
  add_mpi_test(${flavour}.huge.long ${compare} -n 2 -- $<TARGET_FILE:${plain}> huge)
  set_tests_properties(mpi.${flavour}.calls.long mpi.${flavour}.communicators.long
                       mpi.${flavour}.huge.long PROPERTIES LABELS long TIMEOUT 900)

  set(faults hcomm-${flavour}-faults)
  add_c_program(${faults} faults.c)
  target_link_libraries(${faults} PRIVATE ${layer} hcomm ${mpi})
  add_mpi_test(${flavour}.faults ${ARGN} -n 2 $<TARGET_FILE:${faults}>)
  foreach(place host network)
    add_mpi_test(${flavour}.other-${place} ${ARGN} -n 2 $<TARGET_FILE:${faults}> ${place})
    set_tests_properties(mpi.${flavour}.other-${place} PROPERTIES
                         FAIL_REGULAR_EXPRESSION "leaving a communicator")  # It mustn't even try.
  endforeach()

  execute_process(COMMAND ${fortran} --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  foreach(standard F90 F08)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/hcomm-${flavour}-${standard})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/program.F90)
    if(failed)
      skip_mpi_test(${flavour}.${standard} "${fortran} doesn't work")
      continue()
    endif()
    add_custom_command(OUTPUT ${program} DEPENDS ${source}
                       COMMAND ${fortran} -w -D${standard} ${source} -o ${program})
    add_custom_target(${flavour}-${standard} ALL DEPENDS ${program})
    add_dependencies(mpi-tests ${flavour}-${standard})
    add_mpi_test(${flavour}.${standard} ${compare} -n 2 -- ${program})
  endforeach()
endfunction()

string(REPLACE mpicc mpif90 fortran ${MPI_C_COMPILER})
test_layer(${HCOMM_MPI_FLAVOUR} hcomm_mpi MPI::MPI_C ${fortran} ${HCOMM_MPIRUN})

# Beside Open MPI, Debian may have MPICH too. It gets a layer of its own, just for these tests.
find_program(HCOMM_MPICH_RUN mpirun.mpich)
find_path(HCOMM_MPICH_INCLUDES mpich/mpi.h)
find_library(HCOMM_MPICH_LIBRARY mpich)
if(HCOMM_MPI_FLAVOUR STREQUAL openmpi)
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

# Debian's mpi4py is for the system's Python and for Open MPI.
execute_process(COMMAND /usr/bin/python3 -c "import mpi4py" RESULT_VARIABLE failed ERROR_QUIET)
if(failed OR NOT HCOMM_MPI_FLAVOUR STREQUAL openmpi)
  skip_mpi_test(mpi4py "it needs Open MPI and python3-mpi4py")
else()
  add_mpi_test(mpi4py ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh $<TARGET_FILE:hcomm_mpi> ${HCOMM_MPIRUN}
               -n 3 -- /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/program.py)
endif()
