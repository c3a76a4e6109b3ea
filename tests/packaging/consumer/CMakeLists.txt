# A user's project. It takes hcomm from the folder HCOMM_SOURCE, or else from an installation.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(HCOMM_SOURCE)
  add_subdirectory(${HCOMM_SOURCE} hcomm)
else()
  find_package(hcomm 0.1 REQUIRED)
endif()

add_executable(count count.c)
target_link_libraries(count PRIVATE hcomm::hcomm)
