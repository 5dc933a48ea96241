cli_sources += files(
  'job.c',
  'job_file.c',
  'private_daemon.c',
  'readiness.c',
  'recorder.c',
  'run.c',
  'wait.c',
)
