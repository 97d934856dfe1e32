target_sources(flr_analyzer_objects PRIVATE ../fold/period.c ../fold/placement.c)

# Apart from the command, so that the tests can look into a timeline.
add_library(flr_timeline STATIC arrange.c sources.c timeline.c
  gather/gather.c gather/locks.c gather/marks.c gather/memory.c gather/processes.c gather/samples.c
  gather/zones.c)
target_link_libraries(flr_timeline PUBLIC flr_analyzer)

target_sources(flightrec_command PRIVATE ../export/tables/csv.c ../export/tables/folded.c
  ../export/tables/self_time.c ../export/tables/tables.c)
target_link_libraries(flightrec_command PRIVATE flr_timeline)
