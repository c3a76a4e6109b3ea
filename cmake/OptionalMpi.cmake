# Finds MPI, if there is one, for libhcomm_mpi.so, hcomm-bench and an example. libhcomm.so never
# uses it.
#
# -DMPI_EXECUTABLE_SUFFIX=.mpich or -DMPI_HOME=DIR chooses one, and
# -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON does without.

# Debian installs several side by side. The project's comparisons are with Open MPI.
find_program(HCOMM_OPENMPI_CC mpicc.openmpi)
if(HCOMM_OPENMPI_CC AND NOT (DEFINED MPI_EXECUTABLE_SUFFIX OR MPI_HOME OR DEFINED ENV{MPI_HOME}
                             OR MPI_C_COMPILER))
  set(MPI_EXECUTABLE_SUFFIX .openmpi)
endif()
find_package(MPI COMPONENTS C)

# Flags that hold a test's ranks to this host's loopback and shared memory.
set(HCOMM_OPENMPI_FLAGS --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo
                        --mca pml ob1 --mca btl self,vader --mca osc sm)
set(HCOMM_MPICH_FLAGS -launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm)

# HCOMM_MPIRUN is the command with which tests start a program that is linked to MPI, and
# HCOMM_MPI_VENDOR says whose it is.
if(MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
  if(launcher MATCHES "OpenRTE|Open MPI")
    set(HCOMM_MPI_VENDOR openmpi)
    set(HCOMM_MPIRUN ${MPIEXEC_EXECUTABLE} ${HCOMM_OPENMPI_FLAGS})
  elseif(launcher MATCHES "HYDRA")
    set(HCOMM_MPI_VENDOR mpich)
    set(HCOMM_MPIRUN ${MPIEXEC_EXECUTABLE} ${HCOMM_MPICH_FLAGS})
  endif()
endif()
