cli_sources += files(
  'converter.c',
  'stream.c',
)
