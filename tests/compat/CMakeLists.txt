# What release 0.1.0 promised. These tests use only public interfaces, and no change may edit them
# to pass. 0.1.0/ is that release's headers and examples, byte for byte.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(release ${here}/0.1.0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-O0)
add_custom_target(compat-tests)
find_package(Threads REQUIRED)

function(add_compat_test name)
  add_test(NAME compat.${name} COMMAND ${ARGN})
  set_tests_properties(compat.${name} PROPERTIES TIMEOUT 300)
endfunction()

# The released headers, with today's library. As system headers, they are safe from the linter.
add_library(hcomm_released INTERFACE)
target_include_directories(hcomm_released SYSTEM INTERFACE ${release}/include)
target_link_libraries(hcomm_released INTERFACE $<LINK_ONLY:hcomm> m)

function(add_released_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hcomm_released)
  add_dependencies(compat-tests ${name})
endfunction()

add_compat_test(frozen ${here}/frozen.sh ${release})
add_compat_test(soname test $<TARGET_SONAME_FILE_NAME:hcomm> = libhcomm.so.0)

add_released_program(hcomm-compat-struct-sizes struct_sizes.c)
target_compile_definitions(hcomm-compat-struct-sizes PRIVATE _GNU_SOURCE)
target_link_libraries(hcomm-compat-struct-sizes PRIVATE Threads::Threads)
add_compat_test(struct_sizes hcomm-compat-struct-sizes)

# ---- Declarations, flags, variables and files ----

add_released_program(hcomm-compat-probe probe.cpp)

# The remaining arguments are the tools that the module runs.
function(add_compat_module module)
  foreach(tool IN LISTS ARGN)
    if(NOT TARGET ${tool})
      add_skipped_test(compat.${module} "this build has no ${tool}")
      return()
    endif()
    add_dependencies(compat-tests ${tool})
  endforeach()
  add_python_test(compat.${module} ${module}_test.py CXX=${CMAKE_CXX_COMPILER}
                  TOOLS=${PROJECT_BINARY_DIR} PROBE=$<TARGET_FILE:hcomm-compat-probe>)
endfunction()

add_compat_module(declarations)
add_compat_module(run hcomm-run)
add_compat_module(bench hcomm-run hcomm-bench)
add_compat_module(inspect hcomm-inspect)
add_compat_module(variables hcomm-inspect)
add_compat_module(topology hcomm-inspect)

# ---- The released examples ----

if(NOT HCOMM_BUILD_TOOLS)
  add_skipped_test(compat.examples "this build has no hcomm-run")
  return()
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # Today's linters have no say in them.

# Builds an example as `binary`, with the released headers, and as `source`, with today's. Each must
# print `expected` when `ranks` of it are started by hcomm-run, or by the launcher that follows.
function(add_released_example path ranks expected)
  cmake_path(GET path STEM name)
  add_released_program(compat.binary.${name} ${release}/examples/${path})
  add_executable(compat.source.${name} ${release}/examples/${path})
  target_link_libraries(compat.source.${name} PRIVATE hcomm m)
  add_dependencies(compat-tests compat.source.${name})

  set(launcher ${ARGN})
  if(NOT launcher)
    set(launcher hcomm-run)
  endif()
  foreach(kind binary source)
    add_compat_test(${kind}.${name} ${launcher} -n ${ranks} $<TARGET_FILE:compat.${kind}.${name}>)
    set_tests_properties(compat.${kind}.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected}
                         FAIL_REGULAR_EXPRESSION "hcomm-run:;hcomm[A-Z]")
  endforeach()
endfunction()

add_released_example(01_allreduce.c 4 "rank 3 of 4: the sum is 10\n")
add_released_example(03_ring.c 4 "rank 0 heard from rank 3\n")
add_released_example(04_overlap.c 4 "rank 3: the averages add up to 9,")
add_released_example(05_graph.c 4 "rank 3: first 4, then 400\n")
add_released_example(06_put_signal.c 4 "rank 0 got 'hello from rank 3'\n")
add_released_example(07_one_thread.c 1 "rank 3: the product is 24\n")
add_released_example(08_cpp.cpp 4 "rank 3: the weighted sum is 12, and the last rank gave 30\n")
add_released_example(09_moe_layer.c 5 "rank 4: 10 tokens, 0 wrong elements\n")
add_released_example(ccu/ccu_all_gather.cpp 4 "rank 3 gathered 0 10 20 30\n")
add_released_example(ccu/ccu_buffered_sum.cpp 4 "rank 3: the sums run from 10 to 1000030\n")
add_released_example(ccu/ccu_in_c.c 1 "the sum is 5050\n")
add_released_example(kernel/tiled_add.cpp 1 "1000003 of 1000003 sums are right\n")
add_released_example(kernel/matmul_reduce_scatter.cpp 3 "rank 2: its 150 rows match\n")
set_target_properties(compat.source.ccu_all_gather PROPERTIES CXX_STANDARD 17)

if(HCOMM_MPIRUN)
  add_released_example(02_mpi_window.c 2 "rank 1: the sums run from 3 to 3\n" ${HCOMM_MPIRUN})
  target_link_libraries(compat.binary.02_mpi_window PRIVATE MPI::MPI_C)
  target_link_libraries(compat.source.02_mpi_window PRIVATE MPI::MPI_C)
else()
  add_skipped_test(compat.02_mpi_window "it needs Open MPI or MPICH")
endif()

if(HCOMM_MPIRUN AND TARGET hcomm_mpi AND NOT HCOMM_SANITIZE)
  add_compat_test(mpi_report ${HCOMM_MPIRUN} -n 2 env LD_PRELOAD=$<TARGET_FILE:hcomm_mpi>
                  HCOMM_MPI_REPORT=1 $<TARGET_FILE:compat.binary.02_mpi_window>)
  set_tests_properties(compat.mpi_report PROPERTIES PASS_REGULAR_EXPRESSION
                       "hcomm-mpi: rank 1: took [0-9]+ of [0-9]+ calls")
else()
  add_skipped_test(compat.mpi_report "it needs the MPI layer, and a build without sanitizers")
endif()
