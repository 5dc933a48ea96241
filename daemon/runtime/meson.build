daemon_sources += files(
  'id_stock.c',
  'publisher.c',
  'runtime.c',
)
