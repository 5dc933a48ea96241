lib_sources += files(
  'file_sections.c',
  'file_writer.c',
  'page.c',
  'runtime_dir.c',
  'span_stream.c',
)
