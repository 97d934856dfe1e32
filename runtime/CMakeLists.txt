# What a reader of captures needs too.
flr_add_objects(flr_runtime_common clock.c hash.c log_format.c sites.c system.c vocabulary.c)
target_include_directories(flr_runtime_common SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})

flr_add_objects(flr_runtime intern.c pool.c rcu.c runtime.c site_use.c switch.c writer.c
  calls/fibers.c calls/gpu.c calls/locks.c calls/log.c calls/machine.c calls/messages.c
  calls/pthread_locks.c calls/samples.c calls/values.c calls/zones.c)
target_include_directories(flr_runtime SYSTEM PRIVATE ${URCU_INCLUDE_DIRS})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # PREFETCHW, which processors without it take as a no-op.
  target_compile_options(flr_runtime PRIVATE -mprfchw)
endif()
