add_library(analyzer_test_shell STATIC shell.c)
target_link_libraries(analyzer_test_shell PUBLIC flr_analyzer PkgConfig::CMOCKA)
target_compile_definitions(analyzer_test_shell PRIVATE
                           FLR_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                           FLR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(analyzer_test_shell flightrec_command)

foreach(path analyses/filter analyses/rules analyses/sample_kinds analyses/show analyses/summary
             analyses/times conformance controls files/export files/grade files/input
             files/permissions files/row files/sources files/streams json_c library support terminal)
  get_filename_component(subject ${path} NAME)
  flr_add_test(analyzer_${subject}_test SOURCES ${path}_test.c LIBRARIES analyzer_test_shell)
endforeach()
flr_add_test(analyzer_read_ahead_test SOURCES files/read_ahead_test.c LIBRARIES analyzer_test_shell
             LABELS concurrent)
add_dependencies(analyzer_library_test busiest_zones)
add_dependencies(analyzer_json_c_test analyzer_row_test import_events_test export_old_text_test)

foreach(subject baseline commands)
  flr_add_test(analyzer_history_${subject}_test SOURCES history/${subject}_test.c history/dump.c
               LIBRARIES analyzer_test_shell)
endforeach()
