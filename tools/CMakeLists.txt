add_subdirectory(inspect)
add_subdirectory(run)
