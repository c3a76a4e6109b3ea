# Linked as an application is, to show that hcomm.hpp needs only what the library exports.
add_executable(hcomm-cpp-test layer_test.cpp)
target_link_libraries(hcomm-cpp-test PRIVATE hcomm GTest::gmock_main)
limit_optimisation(hcomm-cpp-test -O1)
add_google_tests(cpp hcomm-cpp-test 120)
