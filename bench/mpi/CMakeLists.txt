if(TARGET hcomm_mpi)
  add_executable(hcomm-mpi-bench layer.c)
  target_link_libraries(hcomm-mpi-bench PRIVATE hcomm_mpi MPI::MPI_C)
endif()
