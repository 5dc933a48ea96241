daemon_sources += files(
  'requests.c',
  'server.c',
  'supervisor.c',
)
