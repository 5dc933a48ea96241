test('dependencies', python, args: [pytest_args, files('test_dependencies.py')], env: test_env,
  depends: [cli_exe, daemon_exe], suite: 'structure')
