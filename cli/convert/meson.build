convert_sources = files(
  'convert.c',
  'csv_column.c',
)
cli_sources += convert_sources
