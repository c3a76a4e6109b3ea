# libhcomm_mpi.so. MPIs differ in their binary interface, so each needs a build of its own.
function(add_mpi_layer name mpi)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.cpp)
  add_library(${name} SHARED ${sources})
  target_link_libraries(${name} PRIVATE hcomm ${mpi} ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  # nodelete: MPI keeps pointers to the layer's callbacks.
  target_link_options(${name} PRIVATE LINKER:--version-script=${here}/exports.map
                                      LINKER:-z,nodelete LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME hcomm_mpi LINK_DEPENDS ${here}/exports.map)
endfunction()

add_mpi_layer(hcomm_mpi MPI::MPI_C)
set_target_properties(hcomm_mpi PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)

if(HCOMM_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS hcomm_mpi LIBRARY COMPONENT mpi)
endif()
