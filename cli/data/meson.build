cli_sources += files(
  'data_source.c',
  'knots.c',
  'selection.c',
  'snapshot.c',
)
