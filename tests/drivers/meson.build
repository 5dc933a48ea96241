subdir('stand_ins')

test('spec', executable('spec-test', 'spec_test.c', dependencies: [check_dep, drivers_dep]),
  protocol: 'tap', env: test_env, suite: 'drivers')

driver_shell = executable('driver-shell', 'driver_shell.c', dependencies: drivers_dep)
test('contract', python, args: [pytest_args, files('test_contract.py', 'test_drivers.py')],
  env: test_env, depends: [driver_shell, stand_ins], suite: 'drivers', timeout: 300)
test('host-aarch64', python, args: [pytest_args, files('test_host_aarch64.py')], env: test_env,
  suite: ['drivers', 'heavy'], timeout: 300)

test('counters-guest', python, args: [pytest_args, files('test_counters_guest.py')], env: test_env,
  depends: executable('counters-guest', 'counters_guest.c', dependencies: lib_internal_dep),
  suite: ['drivers', 'heavy'], timeout: 900)
test('serial-guest', python, args: [pytest_args, files('test_serial_guest.py')], env: test_env,
  depends: executable('serial-guest', 'serial_guest.c', dependencies: drivers_dep),
  suite: ['drivers', 'heavy'], timeout: 900)

foreach name : ['live', 'ascend', 'doctor', 'cuda_example', 'table', 'mmio', 'push']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    suite: 'drivers', timeout: 300)
endforeach
