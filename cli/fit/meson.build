log_fit_sources = files(
  'clock_steps.c',
  'false_run.c',
  'knot_queue.c',
  'left_over.c',
  'log_fit.c',
  'log_span.c',
  'lost_run.c',
  'reading_log.c',
  'short_log.c',
)
cli_sources += log_fit_sources + files(
  'fit.c',
  'table.c',
  'table_count.c',
  'table_options.c',
  'table_time.c',
  'table_wrap.c',
)
