# libstdc++ demangles. Under its full name it needs no C++ compiler or headers.
set(analyzer_libraries PkgConfig::FLR_JSON PkgConfig::FLR_XXHASH PkgConfig::FLR_ZLIB
                       PkgConfig::FLR_ZSTD PkgConfig::FLR_DW PkgConfig::FLR_ELF
                       -l:libstdc++.so.6 Threads::Threads ${CMAKE_DL_LIBS})

flr_add_objects(flr_analyzer_objects
  analyses/fibers.c analyses/memory.c analyses/plots.c analyses/samples.c
  analyses/sched.c analyses/system.c
  analyses/frames/discrepancy.c analyses/frames/frames.c
  analyses/gpu/clock.c analyses/gpu/gpu.c analyses/gpu/pairing.c
  analyses/listings/events.c analyses/listings/messages.c
  analyses/locks.c
  analyses/trust/check.c analyses/trust/counts.c analyses/trust/integrity.c
  analyses/trust/ledger.c analyses/trust/origin.c analyses/trust/slice.c
  analyses/zones/coverage.c analyses/zones/open.c analyses/zones/source.c
  analyses/zones/tree.c analyses/zones/zone_times.c analyses/zones/zones.c
  containers/catalog.c containers/id_map.c containers/name_table.c containers/samples.c
  fold/extent.c fold/figures.c fold/fold.c fold/selection.c
  fold/topics.c
  input/input.c
  library/analyzer.c library/feed.c library/options.c library/rows.c
  readers/flight.c readers/jsonl.c readers/reader.c readers/row.c
  readers/row_fast.c readers/stream.c
  render/cell.c render/csv.c render/jsonl.c render/kv.c render/printable.c render/render.c
  render/text.c
  support/failure.c support/folder.c support/foreign.c support/memory.c support/numbers.c
  support/record.c support/scratch.c support/strict_json.c support/text.c
  symbols/binary.c symbols/build.c symbols/places.c symbols/search.c symbols/spans.c
  symbols/symbols.c
  tables/findings.c tables/ranking.c
)
target_link_libraries(flr_analyzer_objects PRIVATE ${analyzer_libraries})

# With its insides in reach, for the command's export and for tests.
add_library(flr_analyzer STATIC $<TARGET_OBJECTS:flr_analyzer_objects>)
target_link_libraries(flr_analyzer PUBLIC flr_capture ${analyzer_libraries})

add_library(flightrec_analyzer SHARED $<TARGET_OBJECTS:flr_analyzer_objects>)
add_library(flightrec::analyzer ALIAS flightrec_analyzer)
set_target_properties(flightrec_analyzer PROPERTIES OUTPUT_NAME flightrec-analyzer
  EXPORT_NAME analyzer INSTALL_RPATH "$ORIGIN")
flr_keep_abi(flightrec_analyzer)
target_include_directories(flightrec_analyzer INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(flightrec_analyzer PRIVATE flr_capture ${analyzer_libraries})

add_executable(flightrec_command main.c
  commands/analyse.c commands/captures.c commands/command.c commands/destination.c
  commands/notices.c commands/permissions.c
  commands/regions/dump.c commands/regions/processes.c commands/regions/ps.c
  commands/regions/recover.c commands/regions/regions.c)
add_executable(flightrec::command ALIAS flightrec_command)
set_target_properties(flightrec_command PROPERTIES OUTPUT_NAME flightrec EXPORT_NAME command)
target_link_libraries(flightrec_command PRIVATE flr_analyzer)

foreach(part analyses/explain analyses/postmortem commands/run commands/usage compare export naming
             readers/chrome replay report timeline triage)
  add_subdirectory(${part})
endforeach()
