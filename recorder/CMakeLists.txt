flr_add_objects(flr_recorder_common
  format/decoder.c format/event.c format/flight_writer.c format/jsonl.c format/output.c
  format/spell_out.c
  host/memory.c host/signals.c host/tasks.c
  live/live.c live/store.c
  options/collector_list.c options/syntax.c
  packed/chunk.c packed/chunk_index.c packed/fields.c packed/frame.c packed/ledger.c packed/rows.c
  packed/chunk_edit.c packed/snapshot_parts.c packed/trim.c packed/window.c
  drain/jumps.c drain/packer.c drain/records.c drain/residue.c drain/timebase.c drain/track_reader.c
  region/buffer.c region/bulletin.c region/region.c region/tags.c
  snapshot/front.c snapshot/health.c snapshot/region_file.c snapshot/snapshot.c
  snapshot/stall.c snapshot/tail_checks.c snapshot/tail_salvage.c snapshot/tails.c
  snapshot/thread_names.c
  text/decimal.c text/log_text.c text/print.c)

# The decoder and the writers, for the analyzer.
add_library(flr_capture STATIC
  $<TARGET_OBJECTS:flr_runtime_common> $<TARGET_OBJECTS:flr_recorder_common>)

flr_add_objects(flr_recorder
  heir.c lifecycle.c parts.c recording.c settings.c stats.c
  crash/altstack.c crash/backtrace.c crash/crash_dump.c crash/guard.c crash/handler.c
  crash/handover.c crash/own_stack.c crash/thread_state.c crash/verdict.c
  dump/destination.c dump/dump.c dump/modules.c dump/requests.c dump/trigger.c
  guest/departure.c guest/guest.c guest/standing.c
  host/balloon.c host/cgroup.c host/descriptors.c host/lookout.c host/memory_limits.c host/rest.c
  host/threads.c
  options/lists.c options/slow_rules.c
  drain/drainer.c drain/slow.c drain/sweep.c region/backing.c region/warnings.c
  stream/batch.c stream/stream.c stream/stretch.c)

add_subdirectory(collectors)
add_subdirectory(recovery)

set(objects $<TARGET_OBJECTS:flr_runtime_common> $<TARGET_OBJECTS:flr_runtime>
            $<TARGET_OBJECTS:flr_recorder_common> $<TARGET_OBJECTS:flr_recorder>)
add_library(flightrec SHARED ${objects})
add_library(flightrec_static STATIC ${objects})
foreach(library flightrec flightrec_static)
  add_library(flightrec::${library} ALIAS ${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME flightrec)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
  # An installation looks for liburcu again, on the machine where it is used.
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:PkgConfig::FLR_URCU>
                        $<INSTALL_INTERFACE:flightrec::liburcu> Threads::Threads)
endforeach()
set_target_properties(flightrec PROPERTIES INSTALL_RPATH "$ORIGIN")
flr_keep_abi(flightrec)
# nodelete: a host's handler may chain to ours long after the plugin that loaded us has gone.
target_link_options(flightrec PRIVATE LINKER:-z,nodelete LINKER:-z,now)

add_subdirectory(adapters)
