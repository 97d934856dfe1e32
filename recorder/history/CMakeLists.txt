target_sources(flr_recorder_common PRIVATE
  cut.c demand.c item.c journal.c late_notes.c merge.c observe.c patterns.c sources.c store.c
  table.c thin.c upkeep.c)
