find_package(CLI11 REQUIRED)

add_library(hcomm_checker STATIC
  checker/checker.cpp checker/contents.cpp checker/fault.cpp checker/interpreter.cpp
  checker/memory.cpp checker/results.cpp checker/rules.cpp
  matrix/caller.cpp matrix/case.cpp matrix/matrix.cpp matrix/placement.cpp matrix/survey.cpp)
target_include_directories(hcomm_checker PUBLIC .)
target_link_libraries(hcomm_checker PUBLIC hcomm_objects)

add_executable(hcomm-inspect main.cpp verify.cpp)
target_link_libraries(hcomm-inspect PRIVATE hcomm_checker CLI11::CLI11)
