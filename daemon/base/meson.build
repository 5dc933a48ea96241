daemon_sources += files(
  'log.c',
  'mailbox.c',
  'thread.c',
)
