trace_io_sources = files(
  'join.c',
  'microseconds.c',
  'reader.c',
  'rewriter.c',
  'scratch.c',
  'source.c',
  'spool.c',
  'table.c',
  'tokens.c',
)
