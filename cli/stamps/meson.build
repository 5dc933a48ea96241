stamps_sources = files(
  'candidates.c',
  'converter.c',
  'stamp_options.c',
)
cli_sources += stamps_sources
