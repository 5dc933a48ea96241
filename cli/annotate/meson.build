pattern_sources = files('pattern.c', 'pattern_program.c')
annotate_sources = pattern_sources + files(
  'annotate.c',
  'arrival.c',
  'follow.c',
  'line_stamp.c',
  'look_ahead.c',
)
cli_sources += annotate_sources
