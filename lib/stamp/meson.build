lib_sources += files(
  'boots.c',
  'by_arrival.c',
  'in_order.c',
  'log_note.c',
  'place.c',
  'public.c',
  'scale.c',
  'stamps.c',
)
