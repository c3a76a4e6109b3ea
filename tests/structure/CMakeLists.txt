# The shape of the project: which way its includes point, and the interface that must not change.
set(here ${CMAKE_CURRENT_SOURCE_DIR})

function(add_structure_test name)
  add_test(NAME structure.${name} COMMAND ${ARGN})
  set_tests_properties(structure.${name} PROPERTIES ENVIRONMENT NM=${CMAKE_NM} TIMEOUT 60)
endfunction()

# The remaining arguments are the tags of the list's lines that apply.
function(add_exports_test library list)
  if(TARGET ${library})
    add_structure_test(exports.${library} ${here}/symbols.sh exported ${here}/symbols/${list}
                       $<TARGET_FILE:${library}> ${ARGN})
  else()
    add_skipped_test(structure.exports.${library} "this build has no ${library}")
  endif()
endfunction()

add_structure_test(includes ${here}/includes.sh ${PROJECT_SOURCE_DIR})
add_structure_test(declarations ${here}/symbols.sh declared ${here}/symbols/hcomm.txt
                   ${PROJECT_SOURCE_DIR}/include)
add_structure_test(checks ${here}/checks_test.sh $<TARGET_FILE:hcomm>)

add_exports_test(hcomm hcomm.txt)
add_exports_test(hcomm_ucx hcomm_ucx.txt)

if(HCOMM_MPI_VENDOR)
  find_file(HCOMM_MPI_HEADER mpi.h HINTS ${MPI_C_INCLUDE_DIRS})
  if(HCOMM_MPI_HEADER)
    file(STRINGS ${HCOMM_MPI_HEADER} openmpi5 REGEX "^#define OMPI_MAJOR_VERSION 5")
  endif()
  add_exports_test(hcomm_mpi hcomm_mpi.txt ${HCOMM_MPI_VENDOR} $<$<BOOL:${openmpi5}>:openmpi5>
                   $<$<VERSION_GREATER_EQUAL:${MPI_C_VERSION},4>:mpi4>)
endif()
if(TARGET hcomm_mpich)
  file(STRINGS ${HCOMM_MPICH_INCLUDES}/mpich/mpi.h mpi4 REGEX "^#define MPI_VERSION +[4-9]")
  add_exports_test(hcomm_mpich hcomm_mpi.txt $<$<BOOL:${mpi4}>:mpi4>)
endif()

# Each C header, alone, as strict C99.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
add_structure_test(c99 ${CMAKE_C_COMPILER} -std=c99 -pedantic-errors -Wall -Wextra
                   -Wstrict-prototypes -Werror -fsyntax-only -I${PROJECT_SOURCE_DIR}/include
                   -x c ${headers})

add_executable(hcomm-layout-test layout.c)
target_include_directories(hcomm-layout-test PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_structure_test(layout hcomm-layout-test)
