target_sources(flr_recorder PRIVATE recovery.c)

# What turns a region into a dump, which the command does too.
target_sources(flr_recorder_common PRIVATE
  finding.c salvage.c
  ../dump/headroom.c ../dump/keep.c ../dump/names.c ../dump/shelf.c
  ../dump/worth.c ../dump/writer.c ../host/folder.c ../host/say.c)
target_sources(flr_capture PRIVATE
  ../dump/destination.c ../host/balloon.c ../host/cgroup.c ../host/memory_limits.c)
