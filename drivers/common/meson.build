driver_sources += files(
  'discovery.c',
  'spec.c',
  'system.c',
  'traits.c',
)
