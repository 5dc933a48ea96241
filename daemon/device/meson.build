daemon_sources += files(
  'board_log.c',
  'device_list.c',
  'discovery.c',
  'host_clock.c',
  'recovery.c',
  'sampler.c',
  'source.c',
  'source_control.c',
  'source_push.c',
)
