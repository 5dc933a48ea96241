driver_sources += files(
  'agent.c',
  'link.c',
  'log.c',
  'port.c',
  'setup.c',
  'spans.c',
)
