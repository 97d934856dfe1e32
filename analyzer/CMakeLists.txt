pkg_check_modules(ANALYZER_JSON REQUIRED IMPORTED_TARGET json-c>=0.15)
pkg_check_modules(ANALYZER_CODECS REQUIRED IMPORTED_TARGET libxxhash zlib libzstd)

add_library(flr_analyzer STATIC
  analyses/capture.c
  analyses/counts.c
  analyses/grade.c
  analyses/integrity.c
  analyses/ledger.c
  analyses/origin.c
  analyses/summary.c
  analyses/zones.c
  commands/check.c
  commands/command.c
  commands/destination.c
  commands/export.c
  commands/exporters.c
  commands/summary.c
  readers/flight.c
  readers/jsonl.c
  readers/reader.c
  readers/row.c
  readers/row_fast.c
  readers/stream.c
  render/csv.c
  render/findings.c
  render/jsonl.c
  render/printable.c
  render/text.c
  support/id_map.c
  support/memory.c
  support/name_table.c
  support/numbers.c
  support/record.c
  support/samples.c
  support/strict_json.c
  support/text.c
)
target_link_libraries(flr_analyzer PUBLIC flr_capture PkgConfig::ANALYZER_JSON
                                          PkgConfig::ANALYZER_CODECS)

add_executable(flightrec_command main.c)
set_target_properties(flightrec_command PROPERTIES OUTPUT_NAME flightrec)
target_link_libraries(flightrec_command PRIVATE flr_analyzer)
install(TARGETS flightrec_command RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
