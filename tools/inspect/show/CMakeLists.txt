target_sources(hcomm-inspect PRIVATE config.cpp listings.cpp local_ranks.cpp show.cpp)
