cli_sources += files(
  'bound.c',
  'doctor.c',
)
