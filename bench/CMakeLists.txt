add_executable(record_bench record_bench.c measure.c)
target_link_libraries(record_bench PRIVATE flightrec flr_capture)

if(FLR_BUILD_ANALYZER)
  add_subdirectory(analyzer)
endif()
