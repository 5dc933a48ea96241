trace_io_sources = files(
  'microseconds.c',
  'reader.c',
  'rewriter.c',
  'table.c',
)
cli_sources += trace_io_sources
