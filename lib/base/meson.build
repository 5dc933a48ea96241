lib_sources += files(
  'decimal.c',
  'host_identity.c',
  'small_file.c',
  'text.c',
)
