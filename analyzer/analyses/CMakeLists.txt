target_sources(flr_analyzer_objects PRIVATE
  fibers.c gpu.c locks.c memory.c memory_stacks.c pools.c plots.c samples.c sched.c system.c
  engine/engine.c engine/extent.c engine/figures.c engine/period.c engine/placement.c
  engine/selection.c engine/topics.c
  explain/alignment.c explain/comparison.c explain/flow.c explain/following.c
  explain/journeys.c explain/outliers.c explain/past.c explain/split.c explain/timeline.c
  frames/discrepancy.c frames/frames.c
  history/others.c history/slowest.c history/totals.c postmortem/findings/baseline.c postmortem/text/history.c
  listings/events.c listings/messages.c
  postmortem/postmortem.c postmortem/rows.c
  postmortem/findings/abort_message.c postmortem/findings/last_words.c
  postmortem/findings/stderr_reports.c postmortem/text/last_words.c
  postmortem/findings/deadlocks.c postmortem/findings/diagnosis.c postmortem/findings/inversions.c
  postmortem/findings/pools.c postmortem/findings/slow.c postmortem/findings/threads.c
  postmortem/findings/crash.c postmortem/text/backtrace.c postmortem/text/crash.c
  postmortem/findings/hang.c postmortem/findings/trends.c postmortem/findings/usage.c
  postmortem/state/steady_rise.c postmortem/state/target.c postmortem/state/thread_order.c
  postmortem/state/time_series.c
  postmortem/text/hang.c postmortem/text/headlines.c postmortem/text/usage.c
  postmortem/text/printer.c postmortem/text/sections.c postmortem/text/stacks.c
  postmortem/text/threads.c postmortem/text/verdict.c
  postmortem/findings/holder.c stacks/allocating.c
  stacks/episodes.c stacks/goroutines.c stacks/listing.c stacks/named_stack.c stacks/rows.c
  stacks/wording.c
  trust/check.c trust/counts.c trust/integrity.c trust/ledger.c trust/origin.c trust/slice.c
  zones/open.c zones/source.c zones/tree.c zones/zone_times.c zones/zones.c)
target_sources(flightrec_command PRIVATE
  compare/profiles.c compare/report.c compare/run.c
  triage/frames.c triage/groups.c triage/signature.c)
target_sources(flr_compare PRIVATE
  compare/series.c compare/statistic.c compare/study.c)
