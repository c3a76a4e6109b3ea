find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(cpp)
add_subdirectory(device/simd)
add_subdirectory(fuzz)
if(HCOMM_BUILD_TOOLS)
  add_subdirectory(ops)
  add_subdirectory(tools)
endif()

# The library's tests are one program and two ctest entries: the suites whose names start with
# "Long" get the label `long`.
add_library(hcomm_test_support STATIC support/ranks.cpp support/sandbox.cpp support/trial.cpp)
target_link_libraries(hcomm_test_support PUBLIC hcomm_objects hcomm_test_reference GTest::gmock_main)

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp core/*.cpp device/*.cpp engines/*.cpp faults/*.cpp)
add_executable(hcomm-test ${sources})
target_link_libraries(hcomm-test PRIVATE hcomm_test_support nlohmann_json::nlohmann_json)
target_compile_options(hcomm-test PRIVATE -Wno-dangling-else)
if(HCOMM_SANITIZE)  # Not otherwise, because clang-tidy cannot read GCC's precompiled headers.
  target_precompile_headers(hcomm-test PRIVATE support/trial.h <random> <thread>)
else()  # Optimising assertions takes longer than running them.
  target_compile_options(hcomm-test PRIVATE -O1)
endif()

add_test(NAME library COMMAND hcomm-test --gtest_filter=-Long* --gtest_brief=1)
add_test(NAME library.long COMMAND hcomm-test --gtest_filter=Long*)
set_tests_properties(library PROPERTIES TIMEOUT 900)
set_tests_properties(library.long PROPERTIES LABELS long TIMEOUT 7200)
