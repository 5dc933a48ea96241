lib_sources += files(
  'batch.c',
  'connection.c',
  'control.c',
  'convert.c',
  'cursor.c',
  'device.c',
  'export.c',
  'file_reader.c',
  'handle.c',
  'ids.c',
  'marks.c',
  'messages.c',
)
