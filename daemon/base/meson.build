daemon_sources += files(
  'log.c',
  'mailbox.c',
  'service_manager.c',
  'thread.c',
)
