# Not tests: run.py runs them. The baselines are a shared library, as libtimesync is.
bench_baselines = shared_library('baselines', 'baselines.c', dependencies: threads_dep)
bench_programs = [
  executable('library_bench', 'library_bench.c', 'socket_bench.c', 'bench.c',
    include_directories: tree_include,
    link_with: bench_baselines, dependencies: [libtimesync_dep, threads_dep]),
  executable('daemon_disk', 'daemon_disk.c', dependencies: daemon_dep),
  executable('vector_bench', 'vector_bench.c', 'bench.c', dependencies: lib_internal_dep),
  executable('make_history', 'make_history.c', dependencies: daemon_dep),
]
