daemon_sources = []
foreach folder : ['base', 'config', 'runtime', 'estimator', 'store', 'device', 'server']
  subdir(folder)
endforeach

daemon_deps = [drivers_dep, estimator_dep, store_dep, event_dep, systemd_dep]
config_file = get_option('prefix') / get_option('sysconfdir') / 'timesync/timesync.conf'
daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_deps,
    c_args: '-DTIMESYNC_CONFIG_FILE="@0@"'.format(config_file)),
  dependencies: daemon_deps)

daemon_exe = executable('accel-timesyncd', 'main.c', dependencies: daemon_dep, install: true)
