target_sources(flr_recorder_common PRIVATE
  buffer.c clock_jumps.c double_buffer.c history_area.c metadata_area.c module_area.c region.c region_file.c sender.c
  timebase.c watch_area.c words_area.c)
target_sources(flr_recorder PRIVATE
  backing.c recording.c retired.c warnings.c)
