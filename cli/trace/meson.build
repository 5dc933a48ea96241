cli_sources += files(
  'check.c',
  'event_selection.c',
  'flows.c',
  'microseconds.c',
  'reader.c',
  'retime.c',
  'rewriter.c',
  'table.c',
  'trace.c',
)
