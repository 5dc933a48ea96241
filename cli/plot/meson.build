cli_sources += files(
  'chart.c',
  'epoch_cause.c',
  'plot.c',
)
