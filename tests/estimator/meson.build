rig_deps = [check_dep, drivers_dep, estimator_dep]
rig_library = static_library('rig', 'fake_host.c', 'rig.c', 'rig_check.c', dependencies: rig_deps)

foreach name : ['counters', 'faults', 'host', 'properties', 'schedules', 'unsteady']
  test(name, executable('test_' + name, 'test_' + name + '.c', link_with: rig_library,
      dependencies: rig_deps),
    protocol: 'tap', env: test_env, suite: ['estimator', 'single-threaded'], timeout: 300)
endforeach

test('live', python, args: [pytest_args, files('test_live.py')], depends: [daemon_exe, cli_exe],
  env: test_env, suite: 'estimator', timeout: 600)
