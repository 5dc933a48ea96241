trace_solver_sources = files(
  'correction.c',
  'jumps.c',
  'lines.c',
  'matching.c',
  'meetings.c',
  'pieces.c',
)
