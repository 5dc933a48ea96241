cli_sources += files(
  'print.c',
  'walk.c',
)
