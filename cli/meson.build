cli_sources = files(
  'events.c',
  'export.c',
  'history.c',
  'id.c',
  'main.c',
  'metrics.c',
  'push.c',
  'release.c',
  'spans.c',
  'status.c',
)
foreach folder : ['io', 'data', 'spans', 'stamps', 'annotate', 'convert', 'doctor', 'fit', 'plot', 'run', 'sql']
  subdir(folder)
endforeach
if yajl_dep.found()
  subdir('trace')
endif

cli_deps = [cli_io_dep, store_dep, estimator_dep, drivers_dep, yajl_dep]

cli_exe = executable('timesync', cli_sources, dependencies: cli_deps, install: true)

install_data('completion.bash', rename: 'timesync',
  install_dir: get_option('datadir') / 'bash-completion/completions')
