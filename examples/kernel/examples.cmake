add_example(kernel/tiled_add.cpp 1 "1000003 of 1000003 sums are right\n")
add_example(kernel/matmul_reduce_scatter.cpp 3 "rank 2: its 150 rows match\n")
