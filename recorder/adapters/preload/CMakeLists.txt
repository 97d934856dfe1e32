# What `flightrec run` preloads. Each extra is a library of its own, and so costs nothing unasked.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(_dl_find_object dlfcn.h FLR_HAS_GLIBC_2_35)
if(NOT FLR_HAS_GLIBC_2_35)
  message(STATUS "flightrec run needs glibc 2.35 or later, so its libraries are not built")
  return()
endif()

set(redirect ${PROJECT_SOURCE_DIR}/recorder/os/redirect.c)
flr_add_adapter(run startup.c calls.c confinement.c interpose.c locks.c memory_limits.c process.c
                ${redirect} signals.c stdio.c threads.c waits.c)
set(allocator_sources allocators.c heap_calls.c interpose.c malloc.c ${redirect})
flr_add_adapter(run-malloc ${allocator_sources} heap_every.c)
flr_add_adapter(run-heap ${allocator_sources} heap_points.c heap_sampled.c)
target_compile_definitions(flightrec_run_heap PRIVATE FLR_SAMPLES_HEAP)
# The sanitizers follow frame pointers from their allocator to the program's call.
target_compile_options(flightrec_run_malloc PRIVATE -fno-omit-frame-pointer)
target_compile_options(flightrec_run_heap PRIVATE -fno-omit-frame-pointer)
flr_add_adapter(run-io interpose.c io.c)
flr_add_adapter(run-functions function_sites.c functions.c interpose.c)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_link_options(flightrec_run PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
endif()

set(preloads flightrec_run flightrec_run_malloc flightrec_run_heap flightrec_run_io
            flightrec_run_functions)
foreach(library ${preloads})
  # A sanitizer's own start-up makes these calls, before instrumented code can run.
  target_compile_options(${library} PRIVATE -fexceptions -fno-sanitize=all -U_FORTIFY_SOURCE)
endforeach()
add_custom_target(flightrec_preloads DEPENDS ${preloads})
