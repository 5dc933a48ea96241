lib_sources += files(
  'host_identity.c',
  'text.c',
)
