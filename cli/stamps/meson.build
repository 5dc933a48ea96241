cli_sources += files(
  'candidates.c',
  'converter.c',
  'stream.c',
)
