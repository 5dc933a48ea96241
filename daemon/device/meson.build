daemon_sources += files(
  'board_log.c',
  'device_list.c',
  'discovery.c',
  'host_clock.c',
  'pushed_names.c',
  'recovery.c',
  'sampler.c',
  'settlers.c',
  'source.c',
  'source_control.c',
  'source_push.c',
  'source_spans.c',
)
