foreach name : ['flows', 'check', 'repair', 'merge', 'msprof']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    suite: 'traces', timeout: 300)
endforeach
