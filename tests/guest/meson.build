clock_init = executable('clock-init', 'clock_init.c', '../../drivers/sim_model.c',
  dependencies: [lib_internal_dep, math_dep])

test('clock', python, args: [pytest_args, files('test_clock.py')],
  depends: [clock_init, daemon_exe], env: test_env, suite: ['guest', 'heavy'], timeout: 900)
