daemon_sources += files(
  'log.c',
  'mailbox.c',
  'path.c',
  'service_manager.c',
  'thread.c',
)
