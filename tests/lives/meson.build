# It defines the clocks and some of the daemon's own functions, in place of its libraries'.
test('lives',
  executable('test_lives', 'agreement.c', 'daemon.c', 'excuses.c', 'life.c', 'questions.c',
    'schedule.c', 'test_lives.c', 'world.c', dependencies: [check_dep, daemon_dep]),
  suite: ['lives', 'single-threaded'], protocol: 'tap', env: test_env, timeout: 300)
