cli_sources += files(
  'chart.c',
  'plot.c',
)
