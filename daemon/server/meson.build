daemon_sources += files(
  'device_requests.c',
  'requests.c',
  'server.c',
  'span_requests.c',
  'supervisor.c',
)
