executable('record_delays', 'record_delays.c', dependencies: lib_internal_dep)

test('filter', executable('test_filter', 'test_filter.c', dependencies: [check_dep, estimator_dep]),
  protocol: 'tap', env: test_env, suite: ['accuracy', 'single-threaded'])

test('random-logs', executable('test_random_logs', 'test_random_logs.c', 'log_world.c',
    'log_excuses.c', log_fit_sources,
    dependencies: [check_dep, estimator_dep]),
  protocol: 'tap', env: test_env, suite: ['accuracy', 'single-threaded'], timeout: 300)

if python.found()
  test('fit', python, env: test_env, depends: cli_exe,
    args: [pytest_args, files('test_fit.py', 'test_logs.py', 'test_unsteady_logs.py',
      'test_broken_logs.py', 'test_false_logs.py')],
    suite: ['accuracy', 'single-threaded'], timeout: 300)

  scores = {
    'score': [],
    'score-held-out': ['--seeds', '601', '602', '603', '604', '605',
      '--gate', '4.7', '3.3', '--delays', files('delays-busy.npz')],
  }
  foreach name, options : scores
    test(name, python, args: [files('score'), cli_exe, options], env: test_env,
      suite: ['accuracy', 'heavy'], timeout: 300)
  endforeach
  test('score-h200', python, args: [files('score_h200'), cli_exe], env: test_env,
    suite: 'accuracy', timeout: 300)
endif
