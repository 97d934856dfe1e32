target_sources(flr_analyzer_objects PRIVATE
  input.c metadata/metadata.c
  naming/labels.c naming/naming.c naming/runtime_frames.c
  readers/batch.c readers/flight.c readers/jsonl.c readers/read_ahead.c readers/reader.c
  readers/row.c readers/row_fast.c readers/stream.c
  readers/chrome/chrome.c readers/chrome/document.c readers/chrome/events.c readers/chrome/layout.c
  readers/chrome/microseconds.c readers/chrome/pairing.c readers/chrome/rows.c
  readers/chrome/trace.c
  symbols/binary.c symbols/build.c symbols/cxx_names.c symbols/demangle.c
  symbols/places.c symbols/search.c symbols/spans.c symbols/split_dwarf.c symbols/symbol_table.c
  symbols/symbols.c)
# Not in the shared library, which must never print or exit.
target_sources(flr_analyzer PRIVATE notices.c)
