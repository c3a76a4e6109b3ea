# How tests are registered, so that ctest shows each one that is skipped.
include(GoogleTest)

# The system's Python comes first, because that is the one that python3-matplotlib serves.
find_program(HCOMM_TEST_PYTHON python3 HINTS /usr/bin)

# Stands for a test that this build cannot have. A test is never just left out.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

# Runs a module of Python's unittest. The remaining arguments are its variables, as NAME=VALUE.
function(add_python_test name module)
  if(NOT HCOMM_TEST_PYTHON)
    add_skipped_test(${name} "it needs python3")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${HCOMM_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${module} -v)
  # A test that configures a project must use this build's generator, as make may be missing.
  set(variables "CMAKE_GENERATOR=${CMAKE_GENERATOR}" ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${variables}"
                                          SKIP_REGULAR_EXPRESSION "\nOK \\(skipped=")
endfunction()

# Makes each test of a GoogleTest program a ctest entry, `prefix`.Suite.Test. The suites whose names
# start with "Long" get the label `long`. `timeout` is for each of the others.
function(add_google_tests prefix program timeout)
  set(options TEST_PREFIX ${prefix}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_TYPES
              NO_PRETTY_VALUES)
  gtest_discover_tests(${program} ${options} TEST_FILTER -Long* PROPERTIES TIMEOUT ${timeout})
  gtest_discover_tests(${program} ${options} TEST_FILTER Long* PROPERTIES TIMEOUT 7200 LABELS long)
endfunction()

# Optimising assertions takes longer than running them, so this lowers an optimised build's level.
function(limit_optimisation target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:${level}>)
endfunction()
