# Defines the target hwloc::hwloc. hwloc has no CMake package, and this needs no pkg-config.
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
# Debian keeps this header in a folder of its own for each architecture.
find_path(HWLOC_CONFIG_INCLUDE_DIR hwloc/autogen/config.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)

if(NOT TARGET hwloc::hwloc)
  add_library(hwloc::hwloc UNKNOWN IMPORTED)
  set_target_properties(hwloc::hwloc PROPERTIES IMPORTED_LOCATION ${HWLOC_LIBRARY})
  target_include_directories(hwloc::hwloc INTERFACE ${HWLOC_INCLUDE_DIR} ${HWLOC_CONFIG_INCLUDE_DIR})
endif()
