driver_sources += files(
  'agent.c',
  'link.c',
  'port.c',
  'setup.c',
  'spans.c',
)
