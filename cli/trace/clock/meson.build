trace_clock_sources = files(
  'describe.c',
  'device_clock.c',
  'time_edits.c',
)
