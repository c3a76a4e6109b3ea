find_package(CLI11 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(hcomm_bench_timer STATIC timer.cpp)
target_include_directories(hcomm_bench_timer PUBLIC .)
target_link_libraries(hcomm_bench_timer PUBLIC hcomm)

add_executable(hcomm-bench bench_driver.cpp checker.cpp collectives.cpp hcomm_backend.cpp main.cpp
                           options.cpp reference.cpp report_json.cpp report_text.cpp results.cpp
                           shapes.cpp moe/hcomm_backend.cpp moe/layer.cpp moe/suite.cpp)
target_link_libraries(hcomm-bench PRIVATE hcomm_bench_timer CLI11::CLI11 fmt::fmt
                                          nlohmann_json::nlohmann_json)
if(MPI_C_FOUND)
  target_sources(hcomm-bench PRIVATE moe/mpi_backend.cpp mpi_backend.cpp mpi_session.cpp)
  target_link_libraries(hcomm-bench PRIVATE MPI::MPI_C)
  target_compile_definitions(hcomm-bench PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
else()
  target_sources(hcomm-bench PRIVATE mpi_absent.cpp)
endif()

foreach(folder ccu kernel micro mpi)
  add_subdirectory(${folder})
endforeach()
