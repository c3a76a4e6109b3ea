# The module that spans hosts. The library loads it from its own folder, and only when it must.
option(HCOMM_WITH_UCX "Build the module that spans hosts, if UCX is found" ON)
if(HCOMM_WITH_UCX)
  find_package(PkgConfig)
endif()
if(HCOMM_WITH_UCX AND PkgConfig_FOUND)
  pkg_check_modules(UCX IMPORTED_TARGET ucx>=1.13)
endif()
if(NOT HCOMM_WITH_UCX OR NOT UCX_FOUND)
  return()
endif()

add_library(hcomm_ucx MODULE ucx_plugin.cpp)
target_include_directories(hcomm_ucx PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hcomm_ucx PRIVATE PkgConfig::UCX)
# Hidden visibility alone lets the standard library's templates out.
target_link_options(hcomm_ucx PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/exports.map)
