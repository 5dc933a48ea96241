foreach folder : ['io', 'evidence', 'solver', 'clock', 'merge']
  subdir(folder)
endforeach

cli_sources += files(
  'check.c',
  'check_report.c',
  'event_selection.c',
  'merge.c',
  'repair.c',
  'export.c',
  'export_content.c',
  'export_layout.c',
  'retime.c',
  'trace.c',
)
