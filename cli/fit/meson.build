cli_sources += files(
  'clock_steps.c',
  'fit.c',
  'table.c',
  'table_options.c',
  'table_time.c',
  'table_wrap.c',
)
