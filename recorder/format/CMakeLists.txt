target_sources(flr_recorder_common PRIVATE
  chunk.c event.c fields.c frame.c open_state.c open_table.c output.c rows.c snapshot_parts.c
  call_stack.c hand_overs.c module_rows.c thread_rows.c totals.c
  decode/chunk_edit.c decode/chunk_index.c decode/decoder.c decode/flight_writer.c decode/jsonl.c
  decode/ledger.c decode/expand.c decode/history_reader.c decode/trim.c decode/window.c
  decode/before_window.c decode/lanes.c)
