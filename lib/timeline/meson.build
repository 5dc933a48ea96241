lib_sources += files(
  'history.c',
  'knot_cache.c',
  'locate.c',
  'query.c',
  'segment.c',
  'segment_table.c',
  'vector_neon.c',
  'vector_x86.c',
  'view.c',
)
