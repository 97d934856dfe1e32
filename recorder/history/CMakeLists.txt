target_sources(flr_recorder_common PRIVATE
  cut.c journal.c merge.c observe.c patterns.c sources.c store.c table.c thin.c upkeep.c)
