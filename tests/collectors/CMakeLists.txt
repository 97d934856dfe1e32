add_library(collectors_support STATIC burn.c support.c)
target_link_libraries(collectors_support PUBLIC test_support flightrec_static)

flr_add_test(readings_test SOURCES readings_test.c LIBRARIES collectors_support stepped
             LABELS concurrent)

flr_add_test(profile_test SOURCES profile_test.c LIBRARIES collectors_support LABELS alone)
flr_add_test(timers_test SOURCES timers_test.c LIBRARIES collectors_support LABELS alone)
target_link_options(timers_test PRIVATE LINKER:--wrap=clock_gettime,--wrap=flr_task_read)
target_link_options(profile_test PRIVATE LINKER:--wrap=syscall,--wrap=flr_drainer_silent_segments)
set_source_files_properties(burn.c PROPERTIES COMPILE_OPTIONS
                            "-O0;-fno-omit-frame-pointer;-fno-sanitize=all")
