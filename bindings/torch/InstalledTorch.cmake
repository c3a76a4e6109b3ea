# Finds the PyTorch that Python_EXECUTABLE imports, as TORCH_VERSION and the target installed_torch.
# PyTorch's own CMake package would want the CUDA toolkit of a CUDA build, which nothing here uses.

set(probe [[
import torch, torch.distributed, torch.utils.cpp_extension as extension
assert torch.distributed.is_available(), "this PyTorch was built without torch.distributed"
print(torch.__version__)
print(";".join(extension.include_paths()))
print(";".join(extension.library_paths()))
print(int(torch.compiled_with_cxx11_abi()))
]])

# pip isolates a build by hiding the installed packages through the environment, which -E ignores.
foreach(flag "" -E)
  execute_process(COMMAND ${Python_EXECUTABLE} ${flag} -c "${probe}" RESULT_VARIABLE failed
                  OUTPUT_VARIABLE answer ERROR_VARIABLE complaint
                  WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT failed)
    break()
  endif()
endforeach()
if(failed OR NOT answer MATCHES "([^\n]+)\n([^\n]+)\n([^\n]+)\n([01])\n$")
  message(FATAL_ERROR
    "hcomm is compiled against the PyTorch that it will run with, but ${Python_EXECUTABLE} cannot "
    "import one. Install torch first. If it is installed, and the build runs in an environment of "
    "its own, as with uv, install scikit-build-core and pass --no-build-isolation.\n${complaint}")
endif()
set(TORCH_VERSION ${CMAKE_MATCH_1})
set(include_dirs ${CMAKE_MATCH_2})
set(library_dirs ${CMAKE_MATCH_3})
set(cxx11_abi ${CMAKE_MATCH_4})
if(TORCH_VERSION VERSION_LESS 2.14)
  message(FATAL_ERROR "hcomm needs PyTorch 2.14 or later, but ${TORCH_VERSION} is installed")
endif()
message(STATUS "Found PyTorch ${TORCH_VERSION} in ${library_dirs}")

add_library(installed_torch INTERFACE)
target_include_directories(installed_torch SYSTEM INTERFACE ${include_dirs})
target_compile_definitions(installed_torch INTERFACE _GLIBCXX_USE_CXX11_ABI=${cxx11_abi})
foreach(name c10 torch_cpu torch_python)
  find_library(${name}_path ${name} PATHS ${library_dirs} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_link_libraries(installed_torch INTERFACE ${${name}_path})
endforeach()
