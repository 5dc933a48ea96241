lib_sources += files(
  'by_arrival.c',
  'log_note.c',
  'place.c',
  'public.c',
  'scale.c',
  'stamps.c',
)
