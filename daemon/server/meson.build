daemon_sources += files(
  'device_requests.c',
  'requests.c',
  'server.c',
  'supervisor.c',
)
