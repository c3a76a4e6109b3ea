add_example(ccu/ccu_all_gather.cpp 4 "rank 3 gathered 0 10 20 30\n")
add_example(ccu/ccu_buffered_sum.cpp 4 "rank 3: the sums run from 10 to 1000030\n")
add_example(ccu/ccu_in_c.c 1 "the sum is 5050\n")
set_target_properties(ccu_all_gather PROPERTIES CXX_STANDARD 17)  # The oldest that the language takes.
