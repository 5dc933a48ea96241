cli_sources += files(
  'clock_steps.c',
  'fit.c',
)
