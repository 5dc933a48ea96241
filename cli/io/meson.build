cli_io_sources = files(
  'csv_reader.c',
  'format.c',
  'input.c',
  'json.c',
  'line_reader.c',
  'options.c',
  'output.c',
  'parse.c',
  'parse_time.c',
  'report.c',
)
cli_io_deps = [lib_internal_dep, csv_dep, zlib_dep]
cli_io_dep = declare_dependency(dependencies: cli_io_deps,
  link_with: static_library('cli_io', cli_io_sources, dependencies: cli_io_deps))
