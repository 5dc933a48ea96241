driver_sources += files(
  'discovery.c',
  'registers.c', 'spec.c',
  'system.c',
  'traits.c',
)
