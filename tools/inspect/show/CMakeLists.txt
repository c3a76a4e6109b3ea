target_sources(hcomm-inspect PRIVATE config.cpp listings.cpp show.cpp team.cpp)
