set(analyzer_libraries PkgConfig::FLR_JSON PkgConfig::FLR_XXHASH PkgConfig::FLR_ZLIB
                       PkgConfig::FLR_ZSTD PkgConfig::FLR_DW PkgConfig::FLR_ELF
                       PkgConfig::FLR_LZMA flr_iberty Threads::Threads ${CMAKE_DL_LIBS})

flr_add_objects(flr_analyzer_objects)
target_link_libraries(flr_analyzer_objects PRIVATE ${analyzer_libraries})
# It would load two members of a row at once, and wait for the two stores that have just set them.
target_compile_options(flr_analyzer_objects PRIVATE -fno-tree-slp-vectorize)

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

# Apart from the command, so that the tests can look into a timeline, and can simulate thousands of
# comparisons without files.
add_library(flr_timeline STATIC)
target_link_libraries(flr_timeline PUBLIC flr_analyzer)
add_library(flr_compare STATIC)
target_link_libraries(flr_compare PUBLIC flr_analyzer m)

add_executable(flightrec_command)
add_executable(flightrec::command ALIAS flightrec_command)
set_target_properties(flightrec_command PROPERTIES OUTPUT_NAME flightrec EXPORT_NAME command)
target_link_libraries(flightrec_command PRIVATE flr_timeline flr_compare flr_watcher)

foreach(layer support input replay analyses timeline output library cli)
  add_subdirectory(${layer})
endforeach()
