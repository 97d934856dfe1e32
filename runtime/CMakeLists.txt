# What a reader of captures needs too.
flr_add_objects(flr_runtime_common clock.c hash.c sites.c system.c vocabulary.c)
target_include_directories(flr_runtime_common SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})

flr_add_objects(flr_runtime intern.c messages.c pool.c rcu.c runtime.c writer.c zones.c)
target_include_directories(flr_runtime SYSTEM PRIVATE ${URCU_INCLUDE_DIRS})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # PREFETCHW, which processors without it take as a no-op.
  target_compile_options(flr_runtime PRIVATE -mprfchw)
endif()
