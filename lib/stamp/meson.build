lib_sources += files(
  'log_note.c',
  'place.c',
  'public.c',
  'scale.c',
  'stamps.c',
)
