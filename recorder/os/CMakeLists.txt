target_sources(flr_recorder_common PRIVATE
  cached_stat.c cgroup.c descriptors.c folder.c known_file.c memory.c say.c signals.c small_file.c tasks.c
  lines.c script.c thread_state.c)
target_sources(flr_recorder PRIVATE
  altstack.c cpu_timer.c hidden_handlers.c idle.c own_stack.c pending_stop.c redirect.c seccomp.c seccomp_hook.c
  signal_table.c stay_loaded.c threads.c)
