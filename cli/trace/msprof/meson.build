cli_sources += files(
  'anchor.c',
  'counter.c',
  'msprof.c',
)
