lib_sources += files(
  'file_writer.c',
  'page.c',
  'runtime_dir.c',
)
