cli_sources += files(
  'convert.c',
  'csv_column.c',
)
