if python.found()
  # The interpreter is not built with a sanitizer, so the library's must be loaded ahead of it.
  sanitizer = get_option('b_sanitize')
  sanitizer_preload = []
  if sanitizer.contains('address') or sanitizer.contains('thread')
    runtime = sanitizer.contains('thread') ? 'libtsan.so' : 'libasan.so'
    sanitizer_preload = ['ASAN_OPTIONS=detect_leaks=0', 'LD_PRELOAD=' +
      run_command(cc.cmd_array(), '-print-file-name=' + runtime, check: true).stdout().strip()]
  endif

  test('binding', find_program('env'),
    args: ['LD_LIBRARY_PATH=' + meson.project_build_root() / 'lib', sanitizer_preload, python.full_path(),
      pytest_args, files('test_abi.py', 'test_arguments.py', 'test_daemon.py', 'test_file.py', 'test_stamps.py',
        'test_spans.py')],
    env: test_env, depends: [libtimesync, cli_exe, daemon_exe], suite: 'python', timeout: 300)
  test('pip', python, args: [pytest_args, files('test_install.py')], env: test_env,
    depends: cli_exe, suite: ['python', 'heavy'], timeout: 600)
endif
