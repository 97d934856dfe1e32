target_sources(flr_recorder_common PRIVATE
  loader.c mappings.c module_history.c modules.c)
target_sources(flr_recorder PRIVATE
  module_watch.c)
# The sweep.
target_sources(flr_recorder_common PRIVATE
  blocking_calls.c observe.c perf_probe.c probe.c ptrace_probe.c sockets.c sweep.c thread_list.c
  exports.c follow.c go_variables.c goroutines.c holders.c interrupted_call.c python_stacks.c thread_table.c usage.c
  waits.c)
target_sources(flr_recorder PRIVATE
  own_sweep.c timer_probe.c)
# The unwinder.
target_sources(flr_recorder_common PRIVATE
  cfi.c code_finder.c eh_frame.c expression.c instructions.c memory_reader.c memory_view.c registers.c
  rule_cache.c stack_search.c step.c unwind.c)
target_sources(flr_recorder PRIVATE
  own_sample.c)
