killed_upgrade = executable('killed_upgrade', 'killed_upgrade.c', dependencies: store_dep)

foreach name, suites : {'stored': ['upgrade'], 'static_program': ['upgrade', 'heavy']}
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    depends: [daemon_exe, cli_exe, killed_upgrade], suite: suites, timeout: 300)
endforeach
