add_executable(busiest_zones busiest_zones.c)
target_link_libraries(busiest_zones PRIVATE flightrec::analyzer)
