# What reads a store needs no daemon round it.
store_sources = files(
  'answer.c',
  'database.c',
  'epochs.c',
  'knots.c',
  'records.c',
  'retention.c',
  'schema.c',
  'span_schema.c',
  'span_search.c',
  'span_store.c',
  'store_file.c',
  'timelines.c',
)
store_deps = [lib_internal_dep, sqlite_dep]
store_dep = declare_dependency(dependencies: store_deps,
  link_with: static_library('store', store_sources, dependencies: store_deps))

daemon_sources += files('epoch_file.c', 'reader.c', 'store_lock.c', 'store_thread.c', 'writer.c')
daemon_sources += files('span_writer.c', 'store_jobs.c', 'writer_files.c', 'page_match.c')
