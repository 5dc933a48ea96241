foreach folder : ['io', 'evidence', 'solver', 'clock', 'merge', 'msprof']
  subdir(folder)
endforeach

# What works on a trace alone, with no history.
trace_mending_sources = (trace_io_sources + trace_evidence_sources + trace_solver_sources +
  trace_clock_sources + trace_merge_sources +
  files('check.c', 'check_report.c', 'merge.c', 'repair.c'))

cli_sources += trace_mending_sources
cli_sources += files(
  'event_selection.c',
  'export.c',
  'export_content.c',
  'export_layout.c',
  'retime.c',
  'trace.c',
)
