find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(hcomm-bench checker.cpp collectives.cpp engine_contender.cpp main.cpp options.cpp
                           progress.cpp race.cpp reference.cpp report_json.cpp report_text.cpp
                           sizes.cpp workspace.cpp)
target_link_libraries(hcomm-bench PRIVATE hcomm CLI11::CLI11 nlohmann_json::nlohmann_json)

add_subdirectory(micro)
