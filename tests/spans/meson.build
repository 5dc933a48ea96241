record_spans = executable('record-spans', 'record_spans.c', dependencies: lib_internal_dep)

test('span-stream', executable('test_stream', 'test_stream.c', dependencies: [check_dep, lib_internal_dep]),
  protocol: 'tap', env: test_env, suite: 'spans')
if python.found()
  test('spans', python, args: [pytest_args, meson.current_source_dir()], env: test_env,
    suite: 'spans', depends: [cli_exe, daemon_exe, record_spans], timeout: 300)
endif
