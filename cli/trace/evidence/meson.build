trace_evidence_sources = files(
  'collectives.c',
  'evidence.c',
  'flows.c',
  'launches.c',
  'producers.c',
  'scan.c',
  'tracks.c',
  'waits.c',
)
