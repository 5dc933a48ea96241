daemon_sources += files(
  'publisher.c',
  'runtime.c',
)
