trace_merge_sources = files(
  'align.c',
  'events.c',
  'job.c',
  'write.c',
)
