# The baselines call the kernels' own SIMD routines, so that neither layout is better vectorised.
foreach(name add fused)
  add_executable(hcomm-bench-${name} ${name}.cpp)
  target_link_libraries(hcomm-bench-${name} PRIVATE hcomm_bench_timer hcomm_simd hcomm_vector_units)
endforeach()
