# The store's code is compiled again, so that it calls the SQLite that loaded the extension.
sql_extension = shared_library('timesync', 'extension.c', 'sql_source.c', store_sources,
  name_prefix: '',
  c_args: ['-include', meson.current_source_dir() / 'host_sqlite.h'],
  dependencies: [cli_io_dep, sqlite_dep.partial_dependency(compile_args: true, includes: true)],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'extension.map', '-Wl,-z,nodelete'],
  link_depends: 'extension.map',
  install: true)
