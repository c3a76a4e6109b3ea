# Linked as an application is, to show that hcomm.hpp needs only what the library exports.
add_executable(hcomm-cpp-test layer_test.cpp)
target_link_libraries(hcomm-cpp-test PRIVATE hcomm GTest::gmock_main)
# Compiling assertions takes longer than running them.
target_compile_options(hcomm-cpp-test PRIVATE -O1)
add_test(NAME cpp COMMAND hcomm-cpp-test --gtest_brief=1)
set_tests_properties(cpp PROPERTIES TIMEOUT 120)
