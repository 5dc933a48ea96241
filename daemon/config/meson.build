daemon_sources += files(
  'config.c',
  'device_names.c',
  'file.c',
  'settings.c',
)
