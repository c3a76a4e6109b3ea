# The system's Python comes first, because that is the one that python3-matplotlib serves.
find_program(HCOMM_SCRIPTS_PYTHON python3 HINTS /usr/bin)
if(HCOMM_SCRIPTS_PYTHON AND HCOMM_BUILD_TOOLS AND HCOMM_BUILD_BENCH)
  add_test(NAME plot COMMAND ${HCOMM_SCRIPTS_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/plot_test.py)
  set_tests_properties(plot PROPERTIES TIMEOUT 120 ENVIRONMENT HCOMM_BUILD_DIR=${PROJECT_BINARY_DIR})
endif()
