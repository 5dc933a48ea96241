cli_sources += files(
  'annotate.c',
  'follow.c',
  'line_stamp.c',
  'live.c',
)
