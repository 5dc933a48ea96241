test('cli-text', executable('test-cli-text', 'test_text.c', dependencies: [check_dep, cli_io_dep, math_dep]),
  protocol: 'tap', env: test_env, suite: 'cli')

record_mark = executable('record-mark', 'record_mark.c', dependencies: lib_internal_dep)

test('cli', python, args: [pytest_args, meson.current_source_dir()], env: test_env, suite: 'cli',
  depends: [cli_exe, daemon_exe, record_mark], timeout: 300)
