# The Python package's compiled part. pip configures this folder, through the root's pyproject.toml.
cmake_minimum_required(VERSION 3.22)
project(hcomm_torch LANGUAGES CXX)

option(HCOMM_USE_INSTALLED "Take libhcomm from find_package(hcomm) instead of compiling it" OFF)
option(HCOMM_WERROR "Treat compiler warnings as errors" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
include(InstalledTorch.cmake)

if(HCOMM_USE_INSTALLED)
  find_package(hcomm REQUIRED)
else()
  add_subdirectory(../.. library EXCLUDE_FROM_ALL)
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
Python_add_library(_C MODULE WITH_SOABI ${sources})
target_link_libraries(_C PRIVATE hcomm::hcomm installed_torch)
target_compile_features(_C PRIVATE cxx_std_20)
target_compile_options(_C PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers -O2
                                  $<$<BOOL:${HCOMM_WERROR}>:-Werror>)
# One translation unit, because reading PyTorch's headers takes longer than all the rest.
set_target_properties(_C PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                                    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                    EXPORT_COMPILE_COMMANDS ON)

# The package has its own libhcomm. It never searches for PyTorch's libraries: `import torch` has
# loaded them, from wherever they are.
set_target_properties(_C PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS _C DESTINATION hcomm)
install(PROGRAMS $<TARGET_FILE:hcomm::hcomm> DESTINATION hcomm
        RENAME $<TARGET_SONAME_FILE_NAME:hcomm::hcomm>)

file(CONFIGURE OUTPUT torch_version.txt CONTENT "${TORCH_VERSION}\n")
install(FILES ${PROJECT_BINARY_DIR}/torch_version.txt DESTINATION hcomm)
