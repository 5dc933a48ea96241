witness = executable('witness', 'witness.c', include_directories: tree_include,
  dependencies: [libtimesync_dep, threads_dep])
old_handle = executable('old_handle', 'old_handle.c', dependencies: libtimesync_dep)

# The slowest come first, and mostly wait.
foreach name : ['settler', 'store_faults', 'store_returns', 'kills', 'clients', 'lifecycle', 'caps',
                'pushes', 'protocol']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    depends: [daemon_exe, cli_exe, witness, old_handle], suite: 'survival', timeout: 300)
endforeach

test('knots', executable('knots_test', 'knots_test.c', dependencies: [check_dep, store_dep]),
  protocol: 'tap', env: test_env, suite: 'survival')
test('fair_shares',
  executable('fair_shares_test', 'fair_shares_test.c', dependencies: [check_dep, daemon_dep]),
  protocol: 'tap', env: test_env, suite: 'survival')
