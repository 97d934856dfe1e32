target_sources(flr_analyzer_objects PRIVATE
  alignment.c comparison.c flow.c journeys.c outliers.c split.c timeline.c wording.c)
