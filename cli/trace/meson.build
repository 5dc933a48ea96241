subdir('io')

cli_sources += files(
  'check.c',
  'event_selection.c',
  'flows.c',
  'retime.c',
  'trace.c',
)
