# The recorder's rules about time, on a clock that the tests step: see tests/support/stepped.h.
foreach(subject drainer holds slow stream trigger window)
  flr_add_test(policy_${subject}_test SOURCES ${subject}_test.c LIBRARIES stepped)
endforeach()
target_link_libraries(policy_slow_test PRIVATE held_drainer)
target_link_options(policy_stream_test PRIVATE LINKER:--wrap=poll)

add_library(pretended_cgroup OBJECT pretended_cgroup.c)
target_link_libraries(pretended_cgroup PUBLIC stepped)
target_link_options(pretended_cgroup INTERFACE LINKER:--wrap=flr_memory_spare_bytes
                    LINKER:--wrap=flr_memory_reclaim_slab)
flr_add_test(budget_test SOURCES budget_test.c LIBRARIES pretended_cgroup)
flr_add_test(shortage_test SOURCES shortage_test.c LIBRARIES pretended_cgroup)
flr_add_test(stream_steps_test SOURCES stream_steps_test.c LIBRARIES pretended_cgroup
             LABELS concurrent)
target_link_options(stream_steps_test PRIVATE LINKER:--wrap=flr_decoder_feed)
flr_add_test(policy_rings_test SOURCES rings_test.c LIBRARIES stepped LABELS concurrent)
flr_add_test(policy_thread_names_test SOURCES thread_names_test.c LIBRARIES stepped)
flr_add_test(auto_format_test SOURCES auto_format_test.c LIBRARIES stepped)
target_link_options(auto_format_test PRIVATE LINKER:--wrap=flr_jsonl_event
                    LINKER:--wrap=flr_budget_for_folder)
flr_add_test(lost_ends_test SOURCES lost_ends_test.c LIBRARIES stepped)
target_link_options(lost_ends_test PRIVATE LINKER:--wrap=flr_track_read_state
                    LINKER:--wrap=flr_backlogs_find_ended)
flr_add_test(stream_cursor_test SOURCES stream_cursor_test.c LIBRARIES stepped)
flr_add_test(live_blocks_test SOURCES live_blocks_test.c killed_drainers.c LIBRARIES stepped)
target_link_options(live_blocks_test PRIVATE LINKER:--wrap=flr_buffer_append
                    LINKER:--wrap=flr_track_read_state)
flr_add_test(history_truth_test SOURCES history_truth_test.c killed_drainers.c LIBRARIES stepped)
target_link_options(history_truth_test PRIVATE LINKER:--wrap=flr_buffer_append
                    LINKER:--wrap=flr_double_buffer_post LINKER:--wrap=flr_reap_if_due)
flr_add_test(history_test SOURCES history_test.c LIBRARIES stepped)
flr_add_test(quiet_sources_test SOURCES quiet_sources_test.c LIBRARIES stepped)
flr_add_test(many_names_test SOURCES many_names_test.c LIBRARIES stepped)
flr_add_test(late_notes_test SOURCES late_notes_test.c LIBRARIES stepped)
target_link_options(late_notes_test PRIVATE LINKER:--wrap=flr_reap_if_due)
flr_add_test(history_cost_test SOURCES history_cost_test.c LIBRARIES stepped)
target_link_options(history_cost_test PRIVATE LINKER:--wrap=flr_drainer_create)
flr_add_test(hand_overs_test SOURCES hand_overs_test.c LIBRARIES stepped)
